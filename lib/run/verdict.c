#include "lib/run/verdict.h"

#include "lib/options/table.h"
#include "lib/tensorflow/rewrite/analyze/advice/skip_remedies.h"

static void refuse_float_ops(qp_ctx *ctx, const qp_plan *plan)
{
    const qp_skip *first = NULL;
    QP_EACH (skip, plan->skipped) {
        if (!skip->is_float)
            continue;
        first = first ? first : skip;
        qp_push(ctx, &ctx->culprits, (qp_culprit){ skip->name, skip->op_name });
    }
    if (!first && !plan->obstacle.code)
        return;
    ctx->remedy = first ? first->remedy : plan->obstacle.remedy;
    if (first)
        qp_fail(ctx, QP_ERR_NOT_FULLY_QUANTIZED,
                "strict is set, and %zu of the model's ops stay in float. The first is \"%.*s\": "
                "%.*s",
                ctx->culprits.count, QP_SHOW(first->name), (int)first->detail.size,
                first->detail.data);
    qp_fail(ctx, QP_ERR_NOT_FULLY_QUANTIZED, "strict is set, and %.*s",
            (int)plan->obstacle.detail.size, plan->obstacle.detail.data);
}

static bool came_frozen(const qp_graph *graph, const qp_plan *plan)
{
    size_t variables = 0;
    QP_EACH (node, graph->nodes)
        variables += qp_has_trait(*node, QP_VARIABLE);
    return variables == plan->variables.count;
}

void qp_judge_result(qp_ctx *ctx, const qp_graph *graph, qp_plan *plan)
{
    const qp_options *options = plan->options;
    if (options->mode != QP_MODE_TFLITE)
        qp_complete_remedies(plan);
    if (qp_plan_summarize(plan).layers == 0)
        qp_warn(ctx, "no_layers",
                QP_STR("there is no convolution or matrix product between the model's inputs and "
                       "outputs, so no layer was quantized"));
    else if (options->mode == QP_MODE_TRAINING && !qp_option_was_given(options, "mode") &&
             came_frozen(graph, plan))
        qp_warn_with_remedy(
            ctx, "frozen_model",
            QP_STR("the model is frozen, but with no mode the result is a graph for training. For "
                   "an int8 model, use mode=tflite or mode=convert with samples"),
            (qp_remedy){ QP_STR("Store its weights as int8, which needs no samples"),
                         { { "mode", QP_STR("weights") } } });
    if (options->strict && options->mode != QP_MODE_WEIGHTS)
        refuse_float_ops(ctx, plan);
}
