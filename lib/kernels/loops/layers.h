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

/* Winograd's transforms. Each works along the columns of a tile, and then along its rows. */

INLINE void differences(vector *x, size_t step)
{
    vector a = x[0], b = x[step], c = x[2 * step], d = x[3 * step];
    x[0] = a - c;
    x[step] = b + c;
    x[2 * step] = c - b;
    x[3 * step] = b - d;
}

KERNEL void winograd_input(const float *const *pixels, size_t channels, float *out, size_t step)
{
    for (size_t c = 0; c < channels; c += LANES) {
        vector x[16];
        UNROLLED
        for (size_t i = 0; i < 16; i++)
            x[i] = load(pixels[i] + c, channels - c);
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            differences(x + i, 4);
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            differences(x + 4 * i, 1);
        UNROLLED
        for (size_t i = 0; i < 16; i++)
            store(out + i * step + c, x[i], channels - c);
    }
}

INLINE void totals(vector *x, size_t step)
{
    x[0] = x[0] + (x[step] + x[2 * step]);
    x[step] = (x[step] - x[2 * step]) - x[3 * step];
}

KERNEL void winograd_output(const float *products, size_t step, size_t channels, const float *bias,
                            qp_interval bounds, float *const *pixels)
{
    for (size_t c = 0; c < channels; c += LANES) {
        vector x[16], offset = bias ? load(bias + c, channels - c) : repeat(0);
        UNROLLED
        for (size_t i = 0; i < 16; i++)
            x[i] = load(products + i * step + c, channels - c);
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            totals(x + i, 4);
        totals(x, 1);
        totals(x + 4, 1);
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            store(pixels[i] + c, clamp(x[i / 2 * 4 + i % 2] + offset, bounds), channels - c);
    }
}
