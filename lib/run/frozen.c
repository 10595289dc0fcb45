/* The frozen modes: observe, convert and weights. */
#include "lib/run/modes.h"

#include "lib/options/table.h"
#include "lib/run/sample_ranges.h"
#include "lib/run/signature.h"
#include "lib/tensorflow/front_end/freeze_model.h"
#include "lib/tensorflow/prepare/freeze/freeze.h"
#include "lib/tensorflow/rewrite/analyze/converter/open_sizes.h"
#include "lib/tensorflow/rewrite/analyze/converter/substitutions.h"
#include "lib/tensorflow/rewrite/analyze/converter/weight_schemes.h"
#include "lib/tensorflow/rewrite/analyze/flow/lineage.h"
#include "lib/tensorflow/rewrite/analyze/frozen/measured_ranges.h"
#include "lib/tensorflow/rewrite/analyze/frozen/weight_storage.h"
#include "lib/tensorflow/rewrite/analyze/layers/fake_quant.h"
#include "lib/tensorflow/rewrite/analyze/place/full_rules.h"
#include "lib/tensorflow/rewrite/emit/folds.h"
#include "lib/tensorflow/rewrite/emit/frozen/constant_quantizers.h"
#include "lib/tensorflow/rewrite/emit/frozen/observers.h"
#include "lib/tensorflow/rewrite/emit/substitute.h"

/* Returns what qp_freeze_model does. The placement of contrib looks for variables, and a frozen
 * graph has none. */
static bool freeze(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    if (plan->options->rules != QP_RULES_FULL)
        qp_warn(ctx, "option_ignored",
                QP_STR("the frozen modes place quantizers by rules=full; rules=contrib only turns "
                       "per_channel off"));
    plan->options->rules = QP_RULES_FULL;
    return qp_freeze_model(ctx, graph, plan, NULL, NULL);
}

/* Replaces the ops that the converter gets wrong. Returns the index of the new graph. */
static qp_index *substitute(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    qp_index *index = qp_index_build(ctx, graph);
    qp_analyze_substitutions(ctx, graph, index, plan);
    if (plan->substitutions.count == 0)
        return index;
    qp_index_release(ctx, index);
    qp_emit_substitutions(ctx, graph, plan);
    qp_prepare_bypass_identities(ctx, graph, qp_terminal_tensors(ctx, plan->inputs));
    qp_drop_unread_nodes(ctx, graph, plan);
    return qp_index_build(ctx, graph);
}

/* Finds the layers and their batch norms, and places the quantizers. Releases the index. */
static void place(qp_ctx *ctx, const qp_graph *graph, qp_index *index, qp_plan *plan)
{
    qp_analyze_full(ctx, graph, index, plan);
    qp_analyze_lineage(ctx, index, plan);
    qp_index_release(ctx, index);
    qp_refuse_broken_parameters(ctx, plan);
}

/* Computes the weights that the folds and substitutions ask for. Returns the index of the new
 * graph.
 *
 * A fold's result takes over the name of the tensor whose range it has. So the key of a range
 * names the same value in the model, in the observed graph and in the converted one. */
static qp_index *fold_weights(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    qp_emit_folds(ctx, graph, plan);
    if (plan->folds.count || plan->substitutions.count)
        qp_fold_model_constants(ctx, graph, plan);
    QP_EACH (each, plan->quantizers) {
        qp_tensor tensor = (*each)->tensor;
        qp_str key = (*each)->tensor_name;
        if ((*each)->range == QP_RANGE_AVERAGE && !tensor.node->removed &&
            !qp_graph_find_tensor(graph, key).node && tensor.port == 0)
            qp_graph_rename(ctx, graph, tensor.node, key);
    }
    return qp_index_build(ctx, graph);
}

void qp_run_observe(qp_ctx *ctx, qp_run *run)
{
    qp_graph *graph = run->model.graph;
    qp_plan *plan = &run->plan;
    freeze(ctx, graph, plan);
    place(ctx, graph, substitute(ctx, graph, plan), plan);
    qp_index *index = fold_weights(ctx, graph, plan);
    qp_analyze_existing_quantizers(ctx, index, plan);
    qp_analyze_schemes(ctx, index, plan);

    qp_bind_terminals(ctx, graph, plan);
    qp_emit_observers(ctx, graph, index, plan);
    plan->converts = false; /* The result computes in float. */
}

/* A key may name a tensor of the model as it came, or one from inside a function. */
static void note_known_keys(const qp_graph *graph, const qp_ranges *ranges)
{
    QP_EACH (range, ranges->all)
        (*range)->in_graph |= qp_graph_find_tensor(graph, (*range)->name).node != NULL;
}

void qp_run_convert(qp_ctx *ctx, qp_run *run)
{
    qp_graph *graph = run->model.graph;
    qp_plan *plan = &run->plan;
    qp_ranges *ranges = &run->source->ranges;
    qp_tensorflow_read_ranges(run->source, graph);
    note_known_keys(graph, ranges);
    bool has_training_layers = freeze(ctx, graph, plan);
    place(ctx, graph, substitute(ctx, graph, plan), plan);
    note_known_keys(graph, ranges);
    qp_index *index = fold_weights(ctx, graph, plan);
    qp_analyze_existing_quantizers(ctx, index, plan);
    if (run->source->samples_file.data)
        qp_measure_ranges(ctx, run, ranges);
    qp_analyze_ranges(ctx, index, plan, ranges, has_training_layers);
    qp_analyze_product_ranges(ctx, index, plan);
    qp_analyze_schemes(ctx, index, plan);

    qp_emit_quantizers(ctx, graph, plan, qp_build_constant_quantizer, NULL);
    qp_drop_unread_nodes(ctx, graph, plan);
    qp_bind_terminals(ctx, graph, plan);
}

void qp_run_weights(qp_ctx *ctx, qp_run *run)
{
    qp_graph *graph = run->model.graph;
    qp_plan *plan = &run->plan;
    freeze(ctx, graph, plan);
    place(ctx, graph, qp_index_build(ctx, graph), plan);
    /* A fold scales each channel apart, which one range for all of them cannot follow. */
    if (!plan->options->per_channel) {
        plan->folds.count = 0;
        QP_EACH (match, plan->matches)
            (*match)->fold = NULL;
    }
    plan->quantizers.count = 0;
    qp_index *index = fold_weights(ctx, graph, plan);
    qp_analyze_storage(ctx, index, plan);

    qp_emit_quantizers(ctx, graph, plan, qp_build_stored_weights, NULL);
    qp_bind_terminals(ctx, graph, plan);
    run->model.keeps_endpoints = !qp_option_was_given(plan->options, "inputs") &&
                                 !qp_option_was_given(plan->options, "outputs");
}
