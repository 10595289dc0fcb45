#include "lib/run/tflite.h"

#include "lib/device/ethos.h"
#include "lib/device/litert.h"
#include "lib/device/micro.h"
#include "lib/execute/sequence.h"
#include "lib/lower/legalize.h"
#include "lib/measure/statistics/growth.h"
#include "lib/measure/statistics/sample_checks.h"
#include "lib/measure/task.h"
#include "lib/options/table.h"
#include "lib/report/tflite/entries.h"
#include "lib/report/tflite/warnings.h"
#include "lib/run/device_file.h"
#include "lib/run/verdict.h"
#include "lib/simplify/bytes.h"
#include "lib/simplify/channels_last.h"
#include "lib/simplify/loops/roll.h"
#include "lib/simplify/simplify.h"
#include "lib/tflite/micro/header.h"
#include "lib/tune/methods/norms.h"

static const qp_device *choose_device(qp_ctx *ctx, qp_device_name name)
{
    switch (name) {
    case QP_DEVICE_LITERT:
        break;
    case QP_DEVICE_MICRO:
        return qp_micro(ctx);
    case QP_DEVICE_ETHOS_U55:
    case QP_DEVICE_ETHOS_U65:
        return qp_ethos_u55(ctx);
    case QP_DEVICE_ETHOS_U85:
        return qp_ethos_u85(ctx);
    }
    return &qp_litert;
}

/* The file of mode=observe also names tensors that only mode=convert makes. */
static void check_ranges(qp_ctx *ctx, const qp_ranges *ranges)
{
    bool any_used = QP_ANY(range, ranges->all, (*range)->used);
    qp_ranges_check_unused(ctx, ranges, !any_used, "the model has no tensors for the ranges of");
}

static void refuse_illegal_ops(const qp_source *source, const qp_device *device,
                               qp_illegal_ops illegal)
{
    qp_ctx *ctx = source->ctx;
    qp_strs nodes = { 0 };
    QP_EACH (op, illegal) {
        if (!(*op)->provenance.nodes.count)
            qp_fail_with_remedy(
                ctx, QP_ERR_UNSUPPORTED_GRAPH,
                QP_ADVICE("Give the model's inputs and outputs fewer axes, or a usual type"),
                "%s cannot run the %s that converts one of the model's inputs or outputs",
                device->name, qp_operator_of(*op)->name);
        qp_push(ctx, &nodes, qp_ir_name(*op));
    }
    if (nodes.count)
        source->front_end->refuse(source, nodes,
                                  qp_format(ctx,
                                            "%s has no operator for \"%.*s\", a %.*s, with its "
                                            "settings, its type and its number of axes",
                                            device->name, QP_SHOW(nodes.items[0]),
                                            QP_SHOW(illegal.items[0]->provenance.op_name)));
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
    return QP_ANY(x, ir->values, (*x)->trained_bits || qp_ir_made_by(*x, QP_IR_FAKE_QUANT));
}

/* Returns the ends that it has moved, with no lists if it was not asked to. */
static qp_moved_ends move_channels(qp_source *source, qp_ir *ir)
{
    if (!source->options->channels_last || source->front_end->moves_channels)
        return (qp_moved_ends){ 0 };
    qp_moved_ends ends = qp_find_channels_first(ir);
    qp_move_channels_last(ir, ends);
    for (size_t i = 0; i < source->samples.inputs.count; i++)
        source->samples.inputs.items[i].moves_channels = ends.inputs[i];
    for (size_t i = 0; i < source->validation.inputs.count; i++)
        source->validation.inputs.items[i].moves_channels = ends.inputs[i];
    return ends;
}

static const qp_reference *make_reference(qp_ctx *ctx, qp_source *source, qp_ir *ir)
{
    qp_ir_prune(ir);
    qp_moved_ends moved = move_channels(source, ir);
    qp_keep_bytes_real(ir);
    qp_record_sequence(ir, &source->samples);
    qp_record_sequence(ir, &source->validation);
    qp_reference *r = qp_new(ctx, qp_reference);
    r->split = qp_split_samples(ir, &source->samples, &source->validation);
    if (!r->split.measured.runs)
        return r;
    r->floats = r->simulated = qp_record_outputs(ir, &r->split.measured, 0.05);
    if (has_quantizers(ir)) {
        qp_ir *floats = qp_source_import_unquantized(source);
        qp_ir_prune(floats);
        if (moved.inputs)
            qp_move_channels_last(floats, moved);
        qp_keep_bytes_real(floats);
        r->floats = qp_record_outputs(floats, &r->split.measured, 0.05);
    }
    return r;
}

static qp_task_record measure_task(const qp_labelled_task *task, const qp_candidate *result)
{
    const qp_ir *file = result->lowered.ir;
    if (!task->metric)
        return (qp_task_record){ 0 };
    return (
        qp_task_record){ task->metric, file->outputs.items[task->output].key, task->of_float,
                         qp_measure_task(task, file, result->recipe.device, result->reference) };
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
                        "even in the most precise file, the output \"%.*s\" has %s of %.3f, "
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

static qp_str as_header(const qp_source *source, const qp_device *device, const qp_ir *quantized,
                        const qp_device_file *file)
{
    if (device->npu)
        qp_warn_with_remedy(
            source->ctx, "not_compiled",
            QP_STR("the header holds the file as it is before Vela, so all of it runs on the CPU"),
            QP_ADVICE("For the NPU, ask for a .tflite file, and compile that with Vela"));
    qp_test_vector test = qp_make_test_vector(quantized, &source->samples);
    return qp_write_header(quantized, file->model, file->arena_bytes, &test);
}

qp_str qp_run_tflite(qp_ctx *ctx, qp_source *source, qp_report *report)
{
    const qp_options *options = source->options;
    if (!source->samples_file.data && !source->validation_file.data && !isnan(options->min_snr))
        qp_fail(ctx, QP_ERR_INVALID_SAMPLES, "min_snr is measured on samples, and none were sent");
    source->front_end->read(source);
    qp_ir *ir = qp_source_import(source);
    check_ranges(ctx, &source->ranges);
    const qp_reference *reference = make_reference(ctx, source, ir);
    qp_warn_of_unusual_samples(ir, &source->samples);
    qp_warn_of_growing_states(ir, &source->samples);
    if (source->samples.runs && !isnan(options->min_r2))
        qp_check_samples(ir, &source->samples, reference);
    qp_labelled_task task = qp_find_task(ir, reference);

    const qp_device *device = choose_device(ctx, options->device);
    qp_roll_loops(ir, (qp_rolling){ options->activation_bits == 8 &&
                                        (options->weight_bits == 8 ||
                                         device->kernels[QP_IR_DENSE].rules & QP_NO_INT4),
                                    device->kernels[QP_IR_WHILE].types != 0 });
    qp_simplify(ir, (qp_simplification){ source->samples.runs > 0, options->activation_bits == 8,
                                         device->kernels[QP_IR_MEAN].rules & QP_BETTER_AS_POOL });
    if (options->tune && source->samples.runs)
        qp_tune_norms(ir, device, &reference->split.fitted);
    refuse_illegal_ops(source, device, qp_legalize(ir, device));
    qp_candidate *result = qp_new(ctx, qp_candidate);
    *result = qp_quantize(ir, device, reference, options, qp_measure_device_file);
    if (device->is_for_micro)
        refuse_illegal_ops(source, device, qp_find_unrunnable_ops(result->lowered.file, device));
    refuse_layers_without_ranges(ctx, &result->recipe);
    report->summary.task = measure_task(&task, result);

    qp_set_progress(ctx, "writing", 0.99);
    qp_device_file file = qp_write_device_file(result);
    report->inputs = source->inputs;
    report->outputs = source->outputs;
    report->summary.nodes_before = source->node_count;
    report->summary.bytes_after = file.bytes.count;
    report->arena_bytes = file.arena_bytes;
    qp_record_tflite(result, report);
    qp_warn_of_tflite(result);
    refuse_file_under_floor(ctx, result);
    refuse_low_ratio(ctx, options, report->summary.snr_db);
    qp_require_fit(ctx, options, &file);
    qp_judge_result(ctx, report);
    return options->container == QP_CONTAINER_HEADER
               ? as_header(source, device, result->lowered.ir, &file)
               : qp_buffer_str(&file.bytes);
}
