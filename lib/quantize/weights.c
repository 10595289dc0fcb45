#include "lib/quantize/weights.h"

#define LEAST_SCALE 0x1p-60F

/* Its steps are yet to be set. */
static qp_grid grid_for(const qp_ir_value *weights, int bits)
{
    return qp_grid_over(&weights->shape, weights->shape.rank - 1, 1, bits);
}

static qp_str bytes_of(const qp_ir_value *weights)
{
    return (qp_str){ weights->data, qp_ir_size(weights) };
}

static float *find_peaks(const qp_ir *ir, const qp_ir_value *weights, bool per_channel)
{
    qp_grid grid = grid_for(weights, 8);
    float *peaks = qp_grid_peaks(ir->ctx, &grid, bytes_of(weights));
    float largest = ir->simd->extremes(peaks, grid.channels).high;
    for (size_t c = 0; !per_channel && c < grid.channels; c++)
        peaks[c] = largest;
    return peaks;
}

/* The highest code, up to `most`, that the peak can be on if all values are whole multiples of one
 * step; 0 if there is none. */
static int find_peak_code(const float *values, size_t count, size_t stride, float peak, int most)
{
    for (int code = most; code > 0; code--) {
        size_t i = 0;
        for (float x; i < count; i += stride)
            if (x = values[i] / peak * (float)code, fabsf(x - rintf(x)) > 1e-3F)
                break;
        if (i >= count)
            return code;
    }
    return 0;
}

/* Sets the scales to the steps that the weights are multiples of already. Returns whether every
 * channel has such a step. */
static bool keep_trained_grid(const qp_ir_value *weights, const float *peaks, qp_ir_weights *w)
{
    size_t channels = qp_ir_channels(weights), stride = w->per_channel ? channels : 1;
    bool fits = true;
    for (int c = 0, code = 0; c < (int)channels; c++) {
        if (peaks[c] < LEAST_SCALE * 127)
            continue;
        if (w->per_channel || c == 0)
            code = find_peak_code((const float *)weights->data + c, weights->count - (size_t)c,
                                  stride, peaks[c], (int)qp_largest_code(w->bits));
        w->scales[c] = peaks[c] / (code ? (float)code : qp_largest_code(w->bits));
        fits &= code > 0;
    }
    return fits;
}

bool qp_lies_on_grid(const qp_ir *ir, const qp_ir_value *weights)
{
    qp_ir_weights trial = { NULL, qp_new_array(ir->ctx, float, qp_ir_channels(weights)), true, 8 };
    return keep_trained_grid(weights, find_peaks(ir, weights, true), &trial);
}

qp_ir_weights *qp_scale_weights(const qp_ir *ir, const qp_ir_value *weights, int bits,
                                bool per_channel)
{
    size_t channels = qp_ir_channels(weights);
    const float *peaks = find_peaks(ir, weights, per_channel);
    qp_ir_weights *w =
        qp_clone(ir->ctx, (qp_ir_weights){ NULL, qp_new_array(ir->ctx, float, channels),
                                           per_channel, bits });
    for (size_t c = 0; c < channels; c++)
        w->scales[c] = fmaxf(peaks[c] / qp_largest_code(bits), LEAST_SCALE);
    if (weights->trained_bits && !keep_trained_grid(weights, peaks, w) &&
        weights->trained_bits <= bits && bits < 8) {
        w->bits = 8;
        keep_trained_grid(weights, peaks, w);
    }
    return w;
}

qp_ir_weights *qp_round_weights(const qp_ir *ir, const qp_ir_value *weights, int bits,
                                bool per_channel)
{
    qp_ir_weights *w = qp_scale_weights(ir, weights, bits, per_channel);
    qp_grid grid = grid_for(weights, w->bits);
    grid.steps = w->scales;
    w->codes = (int8_t *)qp_grid_round(ir->ctx, &grid, bytes_of(weights), QP_INT8).data;
    qp_spend(ir->ctx, weights->count);
    return w;
}

/* A copy of the rounded weights of `value` in which each channel's scale is at least `least`. */
static qp_ir_weights *with_coarser_scales(const qp_ir *ir, const qp_ir_value *value,
                                          const qp_ir_weights *old, const float *least)
{
    size_t channels = qp_ir_channels(value);
    qp_ir_weights *w = qp_clone(ir->ctx, (qp_ir_weights){ qp_alloc_raw(ir->ctx, value->count),
                                                          qp_new_array(ir->ctx, float, channels),
                                                          old->per_channel, old->bits });
    float largest = ir->simd->extremes(least, channels).high;
    for (size_t c = 0; c < channels; c++)
        w->scales[c] = fmaxf(old->scales[c], w->per_channel ? least[c] : largest);
    for (size_t i = 0; i < value->count;)
        for (size_t c = 0; c < channels; c++, i++)
            w->codes[i] = (int8_t)lrintf((float)old->codes[i] * (old->scales[c] / w->scales[c]));
    return w;
}

void qp_recipe_set_bias(qp_recipe *r, const qp_ir_op *layer, const float *bias)
{
    qp_op_recipe *o = &r->ops[layer->id];
    double scale = o->operands[0].grid.scale;
    size_t channels = qp_ir_channels(layer->out);
    float *least = qp_new_array(r->ir->ctx, float, channels);
    bool overflows = false;
    for (size_t c = 0; bias && c < channels; c++) {
        least[c] = qp_least_step_for_bias(bias[c], scale, o->bits);
        overflows |= least[c] > o->weights->scales[c];
    }
    if (overflows)
        o->weights = with_coarser_scales(r->ir, layer->in[1], o->weights, least);
    o->bias = qp_new_array(r->ir->ctx, int64_t, channels);
    for (size_t c = 0; bias && c < channels; c++)
        o->bias[c] = llround(bias[c] / (scale * o->weights->scales[c]));
}
