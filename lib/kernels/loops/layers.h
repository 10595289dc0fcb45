/* Float matrix products and depthwise convolutions. A part of simd_loops.h. */

enum { TILE_PIXELS = 4 };

/* Matrix products */

INLINE vector add_products(vector sums, vector left, vector right)
{
    return fused(left, right, sums);
}

#define finish clamp
#include "lib/kernels/loops/panels.h"

KERNEL void copy_panel(const float *from, size_t stride, size_t rows, size_t columns, float *to)
{
    for (size_t row = 0; row < rows; row++, from += stride)
        for (size_t c = 0; c < columns; c += LANES, to += LANES)
            store(to, load(from + c, columns - c), LANES);
}

/* Depthwise convolution */

INLINE void depthwise_tile(const qp_taps *t, size_t first, size_t pixels, size_t channel,
                           size_t left)
{
    vector sums[TILE_PIXELS], bias = t->bias ? load(t->bias + channel, left) : repeat(0);
    const size_t step = t->input_step, offset = first * step + channel;
    UNROLLED
    for (size_t p = 0; p < pixels; p++)
        sums[p] = bias;
    for (size_t tap = 0; tap < t->count; tap++) {
        vector weight = load(t->weights[tap] + channel, left);
        const float *input = t->inputs[tap] + offset;
        UNROLLED
        for (size_t p = 0; p < pixels; p++)
            sums[p] = fused(weight, load(input + p * step, left), sums[p]);
    }
    UNROLLED
    for (size_t p = 0; p < pixels; p++)
        store(t->out + (first + p) * t->channels + channel, clamp(sums[p], t->clamp), left);
}

INLINE void depthwise_pixels(const qp_taps *t, size_t first, size_t pixels)
{
    size_t channel = 0;
    for (; channel + LANES <= t->channels; channel += LANES)
        depthwise_tile(t, first, pixels, channel, LANES);
    if (channel < t->channels)
        depthwise_tile(t, first, pixels, channel, t->channels - channel);
}

KERNEL void depthwise(const qp_taps *taps)
{
    const qp_taps t = *taps;
    size_t pixel = 0;
    for (; pixel + TILE_PIXELS <= t.pixels; pixel += TILE_PIXELS)
        depthwise_pixels(&t, pixel, TILE_PIXELS);
    for (; pixel < t.pixels; pixel++)
        depthwise_pixels(&t, pixel, 1);
}
