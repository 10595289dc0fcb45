#include "lib/run/modes.h"

#include "lib/options/table.h"
#include "lib/run/verdict.h"
#include "lib/tensorflow/rewrite/analyze/advice/skip_remedies.h"
#include "lib/tensorflow/rewrite/plan/record.h"

static qp_mode_pipeline *const pipelines[QP_MODE_WEIGHTS + 1] = {
    [QP_MODE_TRAINING] = qp_run_training, [QP_MODE_EVAL] = qp_run_training,
    [QP_MODE_OBSERVE] = qp_run_observe,   [QP_MODE_CONVERT] = qp_run_convert,
    [QP_MODE_WEIGHTS] = qp_run_weights,   [QP_MODE_QDQ_TRAINING] = qp_run_qdq,
};

/* Variables need a MetaGraphDef, and a frozen graph needs no checkpoint. */
static qp_container choose_container(const qp_options *options, qp_container arrived)
{
    if (options->container != QP_CONTAINER_SAME)
        return options->container;
    if (arrived != QP_CONTAINER_CHECKPOINT && arrived != QP_CONTAINER_SAVEDMODEL)
        return arrived;
    if (!qp_mode_is_frozen(options->mode))
        return QP_CONTAINER_METAGRAPH;
    return arrived == QP_CONTAINER_CHECKPOINT ? QP_CONTAINER_GRAPHDEF : arrived;
}

static bool came_frozen(const qp_graph *graph, const qp_plan *plan)
{
    size_t variables = 0;
    QP_EACH (node, graph->nodes)
        variables += qp_has_trait(*node, QP_VARIABLE);
    return variables == plan->variables.count;
}

qp_written qp_run_graph_mode(qp_ctx *ctx, qp_run *run, qp_report *report)
{
    const qp_options *options = run->plan.options = run->source->options;
    run->model = qp_tensorflow_read_model(run->source);
    run->container = choose_container(options, run->model.container);
    pipelines[options->mode](ctx, run);
    qp_complete_remedies(&run->plan);
    qp_record_summary(ctx, &run->plan, report);
    report->summary.nodes_before = run->source->node_count;
    report->summary.nodes_after = run->model.graph->nodes.count;
    if (report->summary.layers && options->mode == QP_MODE_TRAINING &&
        !qp_option_was_given(options, "mode") && came_frozen(run->model.graph, &run->plan))
        qp_warn_with_remedy(
            ctx, "frozen_model",
            QP_STR("the model is frozen, but with no mode the result is a graph for training. For "
                   "an int8 model, use mode=tflite or mode=convert with samples"),
            (qp_remedy){ QP_STR("Store its weights as int8, which needs no samples"),
                         { { "mode", QP_STR("weights") } } });
    qp_judge_result(ctx, report);

    return qp_model_write(ctx, &run->model, run->container,
                          options->encoding == QP_ENCODING_SAME ? run->model.encoding
                                                                : options->encoding);
}
