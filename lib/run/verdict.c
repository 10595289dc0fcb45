#include "lib/run/verdict.h"

#include "lib/options/options.h"

static void refuse_float_ops(qp_ctx *ctx, const qp_report *report)
{
    const qp_skip_record *first = NULL;
    QP_EACH (skip, report->skipped) {
        if (!skip->is_float)
            continue;
        first = first ? first : skip;
        qp_push(ctx, &ctx->culprits, (qp_culprit){ skip->entry.name, skip->entry.op_name });
    }
    if (!first && !report->obstacle.code)
        return;
    ctx->remedy = first ? first->remedy : report->obstacle.remedy;
    if (first)
        qp_fail(ctx, QP_ERR_NOT_FULLY_QUANTIZED,
                "strict is set, and %zu of the model's ops stay in float. The first is \"%.*s\": "
                "%.*s",
                ctx->culprits.count, QP_SHOW(first->entry.name), (int)first->detail.size,
                first->detail.data);
    qp_fail(ctx, QP_ERR_NOT_FULLY_QUANTIZED, "strict is set, and %.*s",
            (int)report->obstacle.detail.size, report->obstacle.detail.data);
}

void qp_judge_result(qp_ctx *ctx, const qp_report *report)
{
    const qp_options *options = report->options;
    if (report->summary.layers == 0)
        qp_warn(ctx, "no_layers",
                QP_STR("there is no convolution or matrix product between the model's inputs and "
                       "outputs, so no layer was quantized"));
    if (options->strict && options->mode != QP_MODE_WEIGHTS)
        refuse_float_ops(ctx, report);
}
