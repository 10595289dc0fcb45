#include "lib/measure/statistics/non_finite.h"

static void blame(qp_ctx *ctx, const qp_ir_op *op)
{
    qp_push(ctx, &ctx->culprits, (qp_culprit){ qp_ir_name(op), op->provenance.op_name });
}

void qp_refuse_non_finite_value(const qp_program *program, const qp_calibration *calibration)
{
    qp_ctx *ctx = program->ir->ctx;
    const qp_ir_op *op = calibration->first_non_finite.op;
    blame(ctx, op);
    qp_fail_with_remedy(
        ctx, QP_ERR_INVALID_SAMPLES,
        QP_ADVICE("Check that the samples are prepared as in training, and that "
                  "the model gives finite results for them"),
        "with %s, the float model computes NaN or infinity at \"%.*s\"",
        qp_samples_of_run(ctx, program->samples, calibration->first_non_finite.run).data,
        QP_SHOW(qp_ir_name(op)));
}

void qp_refuse_non_finite_weights(const qp_ir *ir)
{
    QP_EACH (op, ir->ops)
        for (size_t slot = 0; slot < (*op)->in_count; slot++) {
            const qp_ir_value *x = (*op)->in[slot];
            if (!x->data || !qp_ir_is_real(x))
                continue;
            qp_spend(ir->ctx, x->count);
            qp_interval found = ir->simd->extremes(x->data, x->count);
            bool may_be_mask = !qp_ir_has(*op, QP_IR_IS_LAYER) && !isnan(found.low);
            if (may_be_mask || (isfinite(found.low) && isfinite(found.high)))
                continue;
            blame(ir->ctx, *op);
            qp_fail_with_remedy(
                ir->ctx, QP_ERR_INVALID_WEIGHTS,
                QP_ADVICE("Training has probably diverged: use an earlier checkpoint"),
                "the weights, bias or batch norm of \"%.*s\" hold NaN or infinity",
                QP_SHOW(qp_ir_name(*op)));
        }
}
