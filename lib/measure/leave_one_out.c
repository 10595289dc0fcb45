#include "lib/measure/leave_one_out.h"

#include "lib/execute/integer.h"
#include "lib/quantize/ranges.h"

static bool is_ranged_by_samples(const qp_recipe *recipe, const qp_ir_value *value)
{
    const qp_ir_op *op = value->producer;
    return qp_has_measured_range(recipe, value) &&
           !(op && (qp_ir_has(op, QP_IR_COPIES) || !qp_ir_is_real(op->in[0])));
}

/* Both are magnitudes, in codes. An end that already clips moves less, or not at all. */
static float end_without_extreme(float end, float extreme, float share)
{
    return ceilf(share * fmaxf(end, extreme));
}

qp_interval *qp_bounds_leaving_one_out(const qp_recipe *recipe, const qp_lowered *lowered,
                                       const qp_calibration *calibration)
{
    qp_interval *bounds = qp_new_array(recipe->ir->ctx, qp_interval, lowered->ir->values.count);
    for (size_t id = 0; id < lowered->ir->values.count; id++)
        bounds[id] = QP_UNBOUNDED;
    QP_EACH (value, recipe->ir->values) {
        const qp_ir_value *x = lowered->values[(*value)->id];
        if (!is_ranged_by_samples(recipe, *value) || !qp_ir_is_quantized(x) ||
            (x->producer && !x->readers))
            continue;
        qp_interval codes = qp_code_range(x->dtype, x->quantization);
        qp_interval seen = calibration->ranges[(*value)->id];
        qp_interval shares = calibration->shares[(*value)->id];
        float scale = x->quantization.scale;
        bounds[x->id] =
            (qp_interval){ -end_without_extreme(-codes.low, -seen.low / scale, shares.low),
                           end_without_extreme(codes.high, seen.high / scale, shares.high) };
    }
    return bounds;
}
