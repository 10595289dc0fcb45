/* The modes whose result keeps its variables: training, eval and qdq-training. */
#include "lib/run/modes.h"

#include "lib/tensorflow/prepare/inline/flatten.h"
#include "lib/tensorflow/prepare/metagraph/export_copies.h"
#include "lib/tensorflow/prepare/metagraph/guess_collections.h"
#include "lib/tensorflow/recognize/training_mode.h"
#include "lib/tensorflow/rewrite/analyze/contrib/contrib_misses.h"
#include "lib/tensorflow/rewrite/analyze/contrib/contrib_rules.h"
#include "lib/tensorflow/rewrite/analyze/converter/substitutions.h"
#include "lib/tensorflow/rewrite/analyze/flow/boundary.h"
#include "lib/tensorflow/rewrite/analyze/flow/lineage.h"
#include "lib/tensorflow/rewrite/analyze/init_ops.h"
#include "lib/tensorflow/rewrite/analyze/place/full_rules.h"
#include "lib/tensorflow/rewrite/analyze/qdq_rules.h"
#include "lib/tensorflow/rewrite/emit/folds.h"
#include "lib/tensorflow/rewrite/emit/substitute.h"
#include "lib/tensorflow/rewrite/emit/training/learned_quantizers.h"
#include "lib/tensorflow/rewrite/emit/training/qdq_quantizers.h"
#include "lib/tensorflow/rewrite/emit/training/register_variables.h"

static qp_index *refresh(qp_ctx *ctx, const qp_graph *graph, qp_index *stale)
{
    qp_index_release(ctx, stale);
    return qp_index_build(ctx, graph);
}

static void follow_full_rules(qp_ctx *ctx, qp_graph *graph, qp_index *index, qp_plan *plan)
{
    qp_analyze_substitutions(ctx, graph, index, plan);
    if (plan->substitutions.count) {
        qp_emit_substitutions(ctx, graph, plan);
        index = refresh(ctx, graph, index);
    }
    qp_analyze_full(ctx, graph, index, plan);
    qp_analyze_lineage(ctx, index, plan);
    qp_index_release(ctx, index);
    qp_emit_folds(ctx, graph, plan);
    qp_emit_learned_quantizers(ctx, graph, plan);
}

static void follow_contrib_rules(qp_ctx *ctx, qp_graph *graph, qp_index *index, qp_plan *plan)
{
    qp_analyze_contrib_folds(ctx, graph, index, plan);
    qp_emit_folds(ctx, graph, plan);
    index = refresh(ctx, graph, index);
    qp_analyze_contrib(ctx, graph, index, plan);
    qp_emit_learned_quantizers(ctx, graph, plan);
    index = refresh(ctx, graph, index);
    qp_analyze_contrib_misses(ctx, graph, index, plan);
    qp_index_release(ctx, index);
}

static qp_index *supply_collections(qp_ctx *ctx, const qp_run *run, qp_index *index)
{
    qp_graph *graph = run->model.graph;
    /* A SavedModel of TensorFlow 2 may have some collections, and none of its variables. */
    bool is_bare = !graph->has_collections || (run->model.container == QP_CONTAINER_SAVEDMODEL &&
                                               !qp_graph_collection(graph, QP_STR("variables")));
    if (run->container != QP_CONTAINER_METAGRAPH || !is_bare)
        return index;
    if (run->model.container == QP_CONTAINER_SAVEDMODEL)
        qp_drop_valueless_variables(ctx, graph, index);
    qp_prepare_collections(ctx, graph);
    return refresh(ctx, graph, index);
}

/* Brings the graph into the form that the analyses take, and finds its inputs and outputs. */
static qp_index *prepare(qp_ctx *ctx, qp_run *run, qp_index *index, bool flattens, qp_phase phase)
{
    qp_graph *graph = run->model.graph;
    if (qp_drop_repeated_signatures(ctx, graph, index, run->plan.options->outputs))
        index = refresh(ctx, graph, index);
    if (flattens && qp_prepare_flatten(ctx, graph, phase))
        index = refresh(ctx, graph, index);
    index = supply_collections(ctx, run, index);
    qp_analyze_boundary(ctx, graph, index, &run->plan);
    return index;
}

static void register_variables(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    if (plan->variables.count == 0)
        return;
    qp_savers savers = qp_savers_find(ctx, graph, NULL);
    qp_analyze_init_ops(ctx, graph, plan, &savers);
    qp_emit_variables(ctx, graph, plan, &savers);
}

void qp_run_training(qp_ctx *ctx, qp_run *run)
{
    qp_graph *graph = run->model.graph;
    qp_plan *plan = &run->plan;
    bool is_full = plan->options->rules == QP_RULES_FULL;
    qp_index *index = qp_index_build(ctx, graph);
    qp_refuse_training_ops(ctx, graph, run->model.container == QP_CONTAINER_SAVEDMODEL);
    index = prepare(ctx, run, index, is_full,
                    plan->options->mode == QP_MODE_TRAINING ? QP_PHASE_TRAINING : QP_PHASE_EVAL);
    (is_full ? follow_full_rules : follow_contrib_rules)(ctx, graph, index, plan);
    register_variables(ctx, graph, plan);
}

void qp_run_qdq(qp_ctx *ctx, qp_run *run)
{
    qp_graph *graph = run->model.graph;
    qp_plan *plan = &run->plan;
    qp_index *index = prepare(ctx, run, qp_index_build(ctx, graph), true, QP_PHASE_OPEN);
    qp_analyze_qdq(ctx, graph, index, plan);
    qp_index_release(ctx, index);
    qp_emit_quantizers(ctx, graph, plan, qp_build_qdq, NULL);
    register_variables(ctx, graph, plan);
}
