/* mode=tflite: a trained model and samples in, a TensorFlow Lite file out. */
#include "lib/run/modes.h"

#include "lib/lower/legalize.h"
#include "lib/measure/sample_checks.h"
#include "lib/options/table.h"
#include "lib/report/tflite/entries.h"
#include "lib/report/tflite/sections.h"
#include "lib/report/tflite/warnings.h"
#include "lib/run/executable.h"
#include "lib/run/freeze_model.h"
#include "lib/run/ranges.h"
#include "lib/simplify/simplify.h"
#include "lib/tensorflow/rewrite/analyze/flow/lineage.h"
#include "lib/tflite/write/write.h"

typedef struct given_ranges {
    qp_ctx *ctx;
    qp_ranges ranges;
} given_ranges;

/* Sees each tensor as it is imported. */
static void give_range(void *user, qp_tensor tensor, qp_ir_value *value)
{
    given_ranges *g = user;
    qp_range *range = qp_map_get(&g->ranges.by_name, qp_tensor_name(g->ctx, tensor));
    if (!range)
        return;
    range->used = true;
    value->given_range = qp_interval_union(value->given_range, range->bounds);
}

/* The file of mode=observe also names tensors that only mode=convert makes. */
static void check_ranges(qp_ctx *ctx, const qp_ranges *ranges)
{
    qp_strs unknown = { 0 };
    QP_EACH (range, ranges->all)
        if (!(*range)->used)
            qp_push(ctx, &unknown, (*range)->name);
    if (unknown.count && unknown.count == ranges->all.count)
        qp_fail(ctx, QP_ERR_INVALID_RANGES,
                "the ranges name tensors that the model does not have: %s. Use the names in "
                "quantd/names, observed on this model",
                qp_str_list(ctx, unknown).data);
    if (unknown.count)
        qp_warn(ctx, "unused_ranges",
                qp_format(ctx, "the model has no tensors for the ranges of %s",
                          qp_str_list(ctx, unknown).data));
}

static void refuse_illegal_ops(qp_ctx *ctx, const qp_executable *e, qp_illegal_ops illegal)
{
    qp_nodes nodes = { 0 };
    QP_EACH (op, illegal)
        qp_push(ctx, &nodes, qp_graph_find(e->request.graph, qp_ir_name(*op)));
    if (nodes.count)
        qp_import_refuse(ctx, &e->request, nodes,
                         qp_format(ctx,
                                   "TensorFlow Lite has no operator for \"%.*s\", a %.*s, with its "
                                   "settings, its type and its number of axes",
                                   QP_SHOW(nodes.items[0]->name),
                                   QP_SHOW(nodes.items[0]->op_name)));
}

/* A model that was trained with quantizers may have left layers out on purpose. */
static void refuse_layers_without_ranges(qp_ctx *ctx, const qp_recipe *recipe)
{
    qp_strs missing = { 0 };
    QP_EACH (op, recipe->ir->ops) {
        if ((*op)->code == QP_IR_FAKE_QUANT)
            return;
        if ((*op)->provenance.is_layer && recipe->ops[(*op)->id].cause == QP_BY_NO_RANGE)
            qp_push(ctx, &missing, (*op)->out->name);
    }
    if (missing.count)
        qp_fail_with_remedy(
            ctx, QP_ERR_MISSING_RANGES,
            QP_ADVICE("Send samples, or the ranges that mode=observe measures"),
            "the layers that compute %s lack the range of their result or of their operand",
            qp_str_list(ctx, missing).data);
}

static bool has_quantizers(const qp_ir *ir)
{
    QP_EACH (value, ir->values)
        if ((*value)->trained_bits || qp_ir_made_by(*value, QP_IR_FAKE_QUANT))
            return true;
    return false;
}

static const qp_reference *make_reference(qp_ctx *ctx, const qp_executable *e)
{
    qp_ir_prune(e->ir);
    qp_reference *r = qp_new(ctx, qp_reference);
    r->split = qp_split_samples(e->ir, &e->samples, &e->validation);
    if (!r->split.measured.runs)
        return r;
    r->floats = r->simulated = qp_record_outputs(e->ir, &r->split.measured, 0.1);
    if (has_quantizers(e->ir)) {
        qp_import_request request = e->request;
        request.hooks = (qp_dataflow_hooks){ 0 };
        request.omits_quantizers = true;
        qp_ir *floats = qp_import(ctx, &request);
        qp_ir_prune(floats);
        r->floats = qp_record_outputs(floats, &r->split.measured, 0.1);
    }
    return r;
}

static void refuse_file_under_floor(qp_ctx *ctx, const qp_candidate *result)
{
    const qp_options *options = result->recipe.options;
    const qp_accuracy *accuracy = &result->accuracy;
    if (!(accuracy->reached.r2 < options->min_r2))
        return;
    const qp_ir_port *output = &result->recipe.ir->outputs.items[qp_weakest_output(accuracy)];
    qp_remedy remedy = QP_ADVICE("Check that the samples are prepared as in training, or set a "
                                 "lower min_r2 to accept the file");
    if (options->io == QP_IO_INTEGER && qp_option_was_given(options, "io"))
        remedy = (qp_remedy){ QP_STR("Let the inputs and outputs be float"),
                              { { "io", QP_STR("float") } } };
    qp_fail_with_remedy(ctx, QP_ERR_ACCURACY_NOT_MET, remedy,
                        "even in the most precise file, the output \"%.*s\" has an %s of %.3f, "
                        "where min_r2 asks for %g",
                        QP_SHOW(output->key), qp_figure_name(output), accuracy->reached.r2,
                        options->min_r2);
}

static void refuse_low_ratio(qp_ctx *ctx, const qp_options *options, double snr_db)
{
    if (isnan(options->min_snr) || snr_db >= options->min_snr)
        return;
    if (isnan(snr_db))
        qp_fail_with_remedy(
            ctx, QP_ERR_ACCURACY_NOT_MET,
            QP_ADVICE("Add the scores that the indices come from to the option \"outputs\""),
            "min_snr cannot be measured: the model's outputs are all indices or truth values, "
            "which have no signal-to-noise ratio");
    qp_remedy remedy = { QP_STR("Accept the ratio that was reached"),
                         { { "min_snr", qp_format(ctx, "%.0f", fmax(floor(snr_db), 0)) } } };
    qp_fail_with_remedy(ctx, QP_ERR_ACCURACY_NOT_MET, remedy,
                        "min_snr asks for %g dB, and the most precise file reaches %.1f dB%s",
                        options->min_snr, snr_db,
                        options->io == QP_IO_INTEGER && qp_option_was_given(options, "io")
                            ? "; with io=float its inputs and outputs would not be rounded"
                            : "");
}

void qp_run_tflite(qp_ctx *ctx, qp_run *run)
{
    qp_plan *plan = &run->plan;
    const qp_options *options = plan->options;
    if (!run->samples.data && !run->validation.data && !isnan(options->min_snr))
        qp_fail(ctx, QP_ERR_INVALID_SAMPLES, "min_snr is measured on samples, and none were sent");
    given_ranges given = { ctx, qp_ranges_read(ctx, run->model.graph, run->ranges) };
    qp_freeze_model(ctx, run->model.graph, plan);
    qp_executable e = qp_make_executable(
        ctx, run,
        (qp_dataflow_hooks){ .see = given.ranges.given ? give_range : NULL, .user = &given },
        (qp_remedy){ 0 });
    check_ranges(ctx, &given.ranges);
    const qp_reference *reference = make_reference(ctx, &e);
    if (e.samples.runs && !isnan(options->min_r2))
        qp_check_samples(e.ir, &e.samples, reference);

    qp_simplify(e.ir, (qp_simplification){ e.samples.runs > 0, options->activation_bits == 8 });
    refuse_illegal_ops(ctx, &e, qp_tflite_legalize(e.ir));
    qp_candidate *result = qp_new(ctx, qp_candidate);
    *result = qp_quantize(e.ir, reference, options);
    refuse_layers_without_ranges(ctx, &result->recipe);

    qp_set_progress(ctx, "writing", 0.99);
    run->file = qp_tflite_write(result->lowered.ir);
    run->snr_db = result->accuracy.reached.snr_db;
    run->held_out = qp_samples_count(&reference->split.measured, reference->split.held_out);
    run->outcome.nodes_after = result->lowered.ir->ops.count;
    run->outcome.bytes_after = run->file.size;
    run->outcome.write_sections = qp_write_tflite_sections;
    run->outcome.sections = result;
    qp_list_tflite_entries(plan, e.request.graph, result);
    qp_analyze_lineage(ctx, qp_index_build(ctx, e.request.graph), plan);
    qp_warn_of_tflite(result);
    refuse_file_under_floor(ctx, result);
    refuse_low_ratio(ctx, options, run->snr_db);
}
