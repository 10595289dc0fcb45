#include "lib/quantize/recipe.h"

#include "lib/quantize/masks.h"

#include <float.h>

qp_recipe *qp_recipe_new(const qp_ir *ir, const qp_options *options, const qp_device *device,
                         bool has_samples)
{
    qp_recipe *r = qp_clone(
        ir->ctx, (qp_recipe){ ir, options, device, qp_ir_find_readers(ir), has_samples,
                              .values = qp_new_array(ir->ctx, qp_value_recipe, ir->values.count),
                              .ops = qp_new_array(ir->ctx, qp_op_recipe, ir->ops.count) });
    qp_find_masked_values(r);
    return r;
}

qp_quantization qp_quantization_for(qp_interval range, int bits)
{
    /* The product of two scales must not be denormal. A tensor of zeros may have any. */
    const double least_scale = 0x1p-60, scale_of_zeros = 0x1p-20;
    /* A constant may hold infinity, which then saturates. */
    double low = fmax(fmin(range.low, 0), -FLT_MAX), high = fmin(fmax(range.high, 0), FLT_MAX);
    double scale = bits == 8 ? (high - low) / 255 : fmax(high / 32767, low / -32768);
    scale = scale > 0 ? fmax(scale, least_scale) : scale_of_zeros;
    return (qp_quantization){ (float)scale, bits == 8 ? (int32_t)round(-low / scale) - 128 : 0 };
}

qp_interval qp_corners(qp_ir_code code, qp_interval a, qp_interval b)
{
    qp_interval found = QP_EMPTY_INTERVAL;
    for (int i = 0; i < 4; i++) {
        float x =
            (float)qp_ir_table[code].formula(i & 1 ? a.high : a.low, i & 2 ? b.high : b.low, 0);
        found = qp_interval_union(found, (qp_interval){ x, x });
    }
    return found;
}
