/* Gigabytes of input a second, on one core, for each kernel: over 64 MiB in rows of 1024 values.
 * Then the speed of matrix products, with each set of kernels that this processor has. */
#include "lib/kernels/dots/dots.h"
#include "lib/kernels/matrix.h"
#include "lib/tensorflow/codec/checkpoint/crc32c.h"

#include <stdio.h>
#include <time.h>

enum { ROW = 1024, ROWS = 16384, ROW_BYTES = ROW * sizeof(float), REPEATS = 5 };

typedef struct bench {
    const qp_simd *kernels;
    const qp_crc32c *crc;
    uint32_t (*extend)(const qp_crc32c *crc, uint32_t sum, qp_str bytes);
    float steps[ROW], peaks[ROW];
    char out[ROW_BYTES];
    qp_squares squares;
    uint32_t sum;
} bench;

static void find_range(bench *b, const char *row)
{
    b->kernels->raise_peaks(row, ROW, b->peaks, 1);
}

static void round_values(bench *b, const char *row)
{
    b->kernels->round_weights(
        &(qp_weight_span){ row, ROW, b->steps, 1, { -127, 127 }, b->out, 1, 1 }, &b->squares);
}

static void add_to_checksum(bench *b, const char *row)
{
    b->sum = b->extend(b->crc, b->sum, (qp_str){ row, ROW_BYTES });
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double rate(bench *b, void (*work)(bench *, const char *), const char *values)
{
    double best = 0;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double start = now();
        for (size_t row = 0; row < ROWS; row++)
            work(b, values + row * ROW_BYTES);
        double found = (double)ROWS * ROW_BYTES / 1e9 / (now() - start);
        best = found > best ? found : best;
    }
    return best;
}

/* In billions of multiply-adds a second, for a layer of ResNet-50. */
static double product_rate(qp_ctx *ctx, const qp_simd *simd, const qp_tiles *dots,
                           const float *values)
{
    qp_product p = { values,      values + (1 << 20),
                     NULL,        qp_new_array(ctx, float, 196 * 256),
                     196,         1024,
                     256,         1024,
                     256,         QP_UNBOUNDED,
                     .dots = dots };
    double best = 0;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double start = now();
        qp_multiply(simd, ctx, &p);
        best = fmax(best, (double)(p.rows * p.depth * p.columns) / 1e9 / (now() - start));
    }
    return best;
}

static void time_products(qp_ctx *ctx, const float *values)
{
    printf("\n| Matrix product | Lanes | Multiply-adds |\n|---|---|---|\n");
    for (ctx->most_lanes = 16; ctx->most_lanes >= 4; ctx->most_lanes /= 2) {
        const qp_simd *simd = qp_simd_choose(ctx);
        if (simd->lanes == ctx->most_lanes)
            printf("| float | %zu | %.1f G/s |\n", simd->lanes,
                   product_rate(ctx, simd, NULL, values));
    }
    const qp_tiles *dots[QP_MOST_DOTS];
    for (size_t i = 0, count = qp_dots_list(dots); i < count; i++)
        printf("| codes, as %s | %zu | %.1f G/s |\n",
               dots[i]->element_size == 1 ? "bytes" : "16-bit integers", dots[i]->lanes,
               product_rate(ctx, &qp_simd_portable, dots[i], values));
}

static void run(qp_ctx *ctx, void *unused)
{
    static const struct {
        const char *name;
        void (*work)(bench *, const char *);
    } rows[] = { { "range", find_range },
                 { "scale, round and error", round_values },
                 { "CRC32C", add_to_checksum } };
    (void)unused;
    bench best = { qp_simd_choose(ctx), .crc = qp_crc32c_new(ctx), .extend = qp_crc32c_extend };
    float *values = qp_alloc(ctx, ROWS, ROW_BYTES);
    for (size_t i = 0; i < (size_t)ROWS * ROW; i++)
        values[i] = (float)(i * 7919 % 2001) / 1000 - 1;
    for (size_t i = 0; i < ROW; i++)
        best.steps[i] = 1.0F / 127;
    bench portable = best;
    portable.kernels = &qp_simd_portable;
    portable.extend = qp_crc32c_extend_portably;
    printf("| Kernel | Portable | Chosen at run time |\n|---|---|---|\n");
    for (size_t i = 0; i < QP_LENGTH(rows); i++)
        printf("| %s | %.1f GB/s | %.1f GB/s |\n", rows[i].name,
               rate(&portable, rows[i].work, (char *)values),
               rate(&best, rows[i].work, (char *)values));
    time_products(ctx, values);
}

int main(void)
{
    qp_ctx ctx;
    qp_ctx_init(&ctx);
    qp_code code = qp_try(&ctx, run, NULL);
    qp_ctx_free(&ctx);
    return code != QP_OK;
}
