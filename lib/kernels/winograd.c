#include "lib/kernels/winograd.h"

#include "lib/kernels/matrix.h"

#include <sys/param.h>

enum { SIDE = 4, PRODUCTS = SIDE * SIDE, MOST_TILES = 60, CHUNK = 64 };

static size_t tile_count(const qp_winograd *w)
{
    return howmany(w->out_height, 2) * howmany(w->out_width, 2);
}

bool qp_winograd_pays(const qp_winograd *w)
{
    return w->inputs >= 24 && w->outputs >= 24 && w->out_height >= 4 && w->out_width >= 4 &&
           tile_count(w) >= 25;
}

size_t qp_winograd_packed_size(const qp_simd *simd, const qp_winograd *w)
{
    return PRODUCTS * qp_packed_size(simd, w->inputs, w->outputs);
}

/* It holds both sides of the products, a pixel of zeros, and one for results outside the image. */
size_t qp_winograd_scratch_size(const qp_winograd *w)
{
    return (PRODUCTS * (qp_padded_stride(MOST_TILES * w->inputs) +
                        qp_padded_stride(MOST_TILES * w->outputs)) +
            w->inputs + w->outputs) *
               sizeof(float) +
           QP_CACHE_LINE;
}

/* Makes four rows of three: the first, half the sum, half the alternating sum, and the last. */
static void spread(const float *from, size_t step, size_t count, float *restrict to, size_t to_step)
{
    for (size_t i = 0; i < count; i++) {
        float first = from[i], middle = from[step + i], last = from[2 * step + i];
        to[i] = first;
        to[to_step + i] = (first + last + middle) / 2;
        to[2 * to_step + i] = (first + last - middle) / 2;
        to[3 * to_step + i] = last;
    }
}

void qp_winograd_pack(const qp_simd *simd, const qp_winograd *w, const float *weights,
                      float *packed)
{
    const size_t tap = w->inputs * w->outputs, size = qp_packed_size(simd, w->inputs, w->outputs);
    for (size_t row = 0; row < w->inputs; row++)
        for (size_t first = 0; first < w->outputs; first += simd->floats.panel_width) {
            size_t count = MIN(w->outputs - first, simd->floats.panel_width);
            float across[3][SIDE][CHUNK], both[SIDE][SIDE][CHUNK];
            for (size_t y = 0; y < 3; y++)
                spread(weights + 3 * y * tap + row * w->outputs + first, tap, count, across[y][0],
                       CHUNK);
            for (size_t x = 0; x < SIDE; x++)
                spread((const float *)across + x * CHUNK, (size_t)SIDE * CHUNK, count,
                       (float *)both + x * CHUNK, (size_t)SIDE * CHUNK);
            float *to = packed + qp_packed_offset(simd, w->inputs, w->outputs, row, first);
            for (size_t i = 0; i < PRODUCTS; i++)
                simd->copy_panel(both[i / SIDE][i % SIDE], 0, 1, count, to + i * size);
        }
}

typedef struct convolution {
    const qp_simd *simd;
    const qp_winograd *w;
    const qp_winograd_operands *o;
    size_t in_step, out_step; /* from one product's matrix to the next */
    float *in, *out, *zeros, *outside;
} convolution;

/* `tile` counts in the image, and `row` in the matrices. */
static void transform_input(const convolution *c, size_t tile, size_t row)
{
    const qp_winograd *w = c->w;
    const float *pixels[PRODUCTS];
    size_t across = howmany(w->out_width, 2), top = tile / across * 2 - w->top,
           left = tile % across * 2 - w->left;
    for (size_t i = 0; i < PRODUCTS; i++) {
        size_t y = top + i / SIDE, x = left + i % SIDE; /* before the image, they wrap around */
        pixels[i] =
            y < w->height && x < w->width ? c->o->image + (y * w->width + x) * w->inputs : c->zeros;
    }
    c->simd->winograd_input(pixels, w->inputs, c->in + row * w->inputs, c->in_step);
}

static void transform_output(const convolution *c, size_t tile, size_t row)
{
    const qp_winograd *w = c->w;
    float *pixels[4];
    size_t across = howmany(w->out_width, 2), top = tile / across * 2, left = tile % across * 2;
    for (size_t i = 0; i < QP_LENGTH(pixels); i++) {
        size_t y = top + i / 2, x = left + i % 2;
        pixels[i] = y < w->out_height && x < w->out_width
                        ? c->o->out + (y * w->out_width + x) * w->outputs
                        : c->outside;
    }
    c->simd->winograd_output(c->out + row * w->outputs, c->out_step, w->outputs, c->o->bias,
                             c->o->clamp, pixels);
}

void qp_winograd_run(const qp_simd *simd, const qp_ctx *ctx, const qp_winograd *w,
                     const qp_winograd_operands *o)
{
    convolution c = { simd,
                      w,
                      o,
                      qp_padded_stride(MOST_TILES * w->inputs),
                      qp_padded_stride(MOST_TILES * w->outputs),
                      .in = qp_cache_aligned(o->scratch) };
    c.out = c.in + PRODUCTS * c.in_step;
    c.zeros = memset(c.out + PRODUCTS * c.out_step, 0, w->inputs * sizeof(float));
    c.outside = c.zeros + w->inputs;
    qp_product p = { .depth = w->inputs,
                     .columns = w->outputs,
                     .left_stride = w->inputs,
                     .out_stride = w->outputs,
                     .clamp = QP_UNBOUNDED };
    for (size_t first = 0, tiles = tile_count(w); first < tiles && !qp_must_stop(ctx);
         first += p.rows) {
        p.rows = qp_even_block(tiles - first, MOST_TILES);
        for (size_t row = 0; row < p.rows; row++)
            transform_input(&c, first + row, row);
        for (size_t i = 0; i < PRODUCTS; i++) {
            p.left = c.in + i * c.in_step;
            p.right = o->packed + i * qp_packed_size(simd, w->inputs, w->outputs);
            p.out = c.out + i * c.out_step;
            qp_multiply(simd, ctx, &p);
        }
        for (size_t row = 0; row < p.rows; row++)
            transform_output(&c, first + row, row);
    }
}
