#include "lib/tune/methods/saturation.h"

#include "lib/ir/families/elementwise.h"
#include "lib/ir/region.h"

enum { POINTS = 256 };

static bool reads_input_alone(const qp_region *region)
{
    uint32_t uses = 0;
    for (size_t i = 0; i < region->count; i++)
        for (size_t slot = 0; slot < region->ops[i]->in_count; slot++)
            uses += region->ops[i]->in[slot] == region->input;
    return uses == region->input->readers;
}

/* Moves `end` towards zero for as long as the function of `steps` stays within the tolerance. */
static float trim_end(const qp_ir *ir, const qp_ir_step *steps, size_t count, float end,
                      float tolerance)
{
    float points[POINTS], results[POINTS];
    for (size_t i = 0; i < POINTS; i++)
        points[i] = end * ((float)(POINTS - i) / POINTS);
    qp_ir_apply_steps(ir->simd, steps, count, points, POINTS, results);
    qp_interval seen = { results[0], results[0] };
    size_t flat = 0;
    for (; flat + 1 < POINTS && isfinite(results[flat + 1]); flat++) {
        seen = qp_interval_union(seen, (qp_interval){ results[flat + 1], results[flat + 1] });
        if (!(seen.high - seen.low <= tolerance))
            break;
    }
    return points[flat];
}

void qp_trim_flat_ends(const qp_recipe *recipe, qp_interval *ranges)
{
    const qp_ir *ir = recipe->ir;
    QP_EACH (op, ir->ops) {
        qp_interval result = ranges[(*op)->out->id];
        float tolerance = (result.high - result.low) / 255 / 4;
        qp_ir_step steps[QP_IR_MOST_STEPS];
        for (qp_region region = { 0 }; qp_region_grow(&region, *op) && !region.varying;) {
            size_t count = qp_region_steps(&region, 0, steps);
            qp_interval *range = &ranges[region.input->id];
            if (!count || !region.input->producer || !reads_input_alone(&region) ||
                recipe->values[region.input->id].is_masked)
                continue;
            *range = (qp_interval){ trim_end(ir, steps, count, fminf(range->low, 0), tolerance),
                                    trim_end(ir, steps, count, fmaxf(range->high, 0), tolerance) };
            qp_spend(ir->ctx, count * POINTS);
        }
    }
}

/* Below the sum's floor less the other's largest value in its channel, a summand changes nothing.
 */
static void trim_summand(const qp_ir *ir, qp_calibration *c, const qp_ir_op *sum, size_t slot)
{
    const qp_ir_value *x = sum->in[slot], *other = sum->in[!slot];
    const float *highs = c->channels[other->id].high;
    qp_channel_statistics *own = &c->channels[x->id];
    if (!x->producer || x->readers > 1 || x->is_output || !own->low || !highs ||
        !qp_shapes_equal(&x->shape, &other->shape))
        return;
    size_t channels = qp_ir_channels(x);
    float *lows = qp_new_array(ir->ctx, float, channels), lowest = 0;
    for (size_t i = 0; i < channels; i++) {
        lows[i] = fmaxf(own->low[i], fminf(sum->clamp.low - highs[i], 0));
        lowest = fminf(lowest, lows[i]);
    }
    own->low = lows;
    if (lowest > c->ranges[x->id].low) {
        c->ranges[x->id].low = lowest;
        c->shares[x->id].low = c->shares[other->id].high;
    }
}

void qp_trim_summands(const qp_ir *ir, qp_calibration *calibration)
{
    QP_EACH (op, ir->ops)
        for (size_t slot = 0; slot < 2 && (*op)->code == QP_IR_ADD && isfinite((*op)->clamp.low);
             slot++)
            trim_summand(ir, calibration, *op, slot);
}
