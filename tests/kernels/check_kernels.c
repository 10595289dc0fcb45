/* Runs every set of kernels that this processor has. Products must equal their definition bit for
 * bit, functions must be near the C library's, and all sets must agree.
 *
 * It prints a digest of each check's results, which `arm64` compares between two architectures. So
 * it needs no library but C's. */
#include "lib/kernels/cholesky.h"
#include "lib/kernels/dots/dots.h"
#include "lib/kernels/matrix.h"
#include "lib/kernels/winograd.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 4099, COLUMNS = 37, ROWS = COUNT / COLUMNS };

typedef struct checker {
    qp_ctx *ctx;
    const qp_simd *simd;
    uint64_t random, digest;
    size_t failures;
} checker;

#define EXPECT(c, holds) expect(c, holds, #holds)

static void expect(checker *c, bool holds, const char *text)
{
    if (!holds && c->failures++ < 10)
        fprintf(stderr, "With %zu lanes, this is false: %s\n", c->simd->lanes, text);
}

static void digest(checker *c, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        c->digest = (c->digest ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
}

static int32_t between(checker *c, int32_t low, int32_t high)
{
    c->random = c->random * UINT64_C(6364136223846793005) + 1;
    return (int32_t)(low + (int64_t)(c->random >> 32) % ((int64_t)high - low + 1));
}

/* Whole numbers up to `most`, times `unit`. */
static float *noise(checker *c, size_t count, int32_t most, float unit)
{
    float *values = qp_new_array(c->ctx, float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)between(c, -most, most) * unit;
    return values;
}

static float *reals(checker *c, size_t count)
{
    return noise(c, count, 1 << 24, 0x1p-24F);
}

/* Rows, depth and columns that leave every kind of remainder, and that take several blocks. */
static const size_t shapes[][3] = { { 1, 1, 1 },    { 7, 5, 17 },   { 11, 27, 40 }, { 6, 64, 64 },
                                    { 9, 801, 83 }, { 401, 3, 10 }, { 2, 30, 140 }, { 13, 2, 28 } };

static void check_float_product(checker *c, qp_product p, bool is_packed)
{
    p.left_stride = is_packed ? p.depth : 1;
    p.left_step = is_packed ? 1 : p.rows;
    p.out_stride = p.columns;
    size_t stride = qp_packed_size(&qp_simd_portable, 1, p.columns) + 16;
    const float *left = p.left = reals(c, p.rows * p.depth), *right = reals(c, p.depth * stride);
    float *packed = qp_new_array(c->ctx, float, qp_packed_size(c->simd, p.depth, p.columns));
    qp_pack_matrix(c->simd, &(qp_matrix){ right, NULL, p.depth, p.columns, .stride = stride },
                   packed);
    p.right = is_packed ? packed : right;
    p.right_stride = is_packed ? 0 : stride;
    p.bias = reals(c, p.columns);
    p.out = reals(c, p.rows * p.columns);
    p.clamp = (qp_interval){ -1, 2 };
    qp_multiply(c->simd, c->ctx, &p);
    for (size_t i = 0; i < p.rows * p.columns; i++) {
        float sum = p.bias[i % p.columns];
        for (size_t k = 0; k < p.depth; k++)
            sum = fmaf(left[i / p.columns * p.left_stride + k * p.left_step],
                       right[k * stride + i % p.columns], sum);
        EXPECT(c, p.out[i] == qp_clamp(sum, p.clamp));
    }
    digest(c, p.out, p.rows * p.columns * sizeof(float));
}

static void float_products(checker *c)
{
    for (size_t i = 0; i < 2 * QP_LENGTH(shapes); i++) {
        const size_t *s = shapes[i / 2];
        check_float_product(c, (qp_product){ .rows = s[0], .depth = s[1], .columns = s[2] }, i % 2);
    }
}

/* Each sum lies so near the middle of two floats that a double cannot tell on which side. */
static void one_rounding(checker *c)
{
    static const float cases[][3] = { { 0x1.000002p0F, 0x1.fffffcp-25F, 0x1.000002p0F },
                                      { -0x1.000002p0F, 0x1.fffffcp-25F, 0x1.000002p0F },
                                      { 0x1.001p0F, 0x1.001p0F, 0x1p-80F },
                                      { 0x1.001p0F, -0x1.001p0F, -0x1p-80F },
                                      { 0x1.000002p-75F, 0x1.fffffcp-76F, 0x1.000004p-127F } };
    for (size_t i = 0; i < QP_LENGTH(cases); i++) {
        const float *x = cases[i], right[16] = { x[1] };
        float out;
        qp_multiply(c->simd, c->ctx,
                    &(qp_product){ x, right, x + 2, &out, 1, 1, 1, .clamp = QP_UNBOUNDED });
        EXPECT(c, out == fmaf(x[0], x[1], x[2]));
        EXPECT(c, out != (float)((double)x[0] * x[1] + x[2]));
        digest(c, &out, sizeof out);
    }
}

/* Each row is three stretches, and the rows overlap, as the patches of an image do. */
static void check_code_product(checker *c, const qp_tiles *dots, size_t rows, size_t length,
                               size_t columns)
{
    size_t depth = 3 * length, line = rows + length;
    const float *image = noise(c, 3 * line, 127, 1);
    int8_t *right = qp_new_array(c->ctx, int8_t, (depth * columns));
    for (size_t i = 0; i < depth * columns; i++)
        right[i] = (int8_t)between(c, INT8_MIN, INT8_MAX);
    qp_digit digit = { 128, 0, dots->least_code, dots->element_size };
    void *left = qp_alloc(c->ctx, 3 * line + 3, digit.size);
    c->simd->narrow(&digit, image, 3 * line, left);
    size_t size = qp_packed_codes_size(dots, depth, columns, length);
    float *packed = qp_new_array(c->ctx, float, size);
    qp_pack_codes(dots, &(qp_matrix){ NULL, right, depth, columns, .stride = columns }, length,
                  packed);
    int32_t *out = qp_new_array(c->ctx, int32_t, (rows * columns));
    qp_multiply(c->simd, c->ctx,
                &(qp_product){ left, packed, NULL, (float *)out, rows, depth, columns, 1, columns,
                               .windows = &(qp_windows){ rows, 0, length, 1, 0, line },
                               .dots = dots });
    const int32_t *sums = (const int32_t *)packed + size - columns;
    for (size_t i = 0; i < rows * columns; i++) {
        int32_t sum = qp_digit_of(&digit, 0) * sums[i % columns];
        for (size_t k = 0; k < depth; k++)
            sum += (int32_t)image[i / columns + k / length * line + k % length] *
                   right[k * columns + i % columns];
        EXPECT(c, out[i] == sum);
    }
}

static void code_products(checker *c)
{
    const qp_tiles *all[QP_MOST_DOTS];
    for (size_t d = qp_dots_list(all); d-- > 0;)
        for (size_t i = 0; i < QP_LENGTH(shapes); i++)
            check_code_product(c, all[d], shapes[i][0], shapes[i][1], shapes[i][2]);
}

static void depthwise(checker *c)
{
    enum { TAPS = 3, PIXELS = 7 };
    const float *image = reals(c, COUNT), *weights = reals(c, COUNT), *bias = reals(c, COLUMNS);
    float out[PIXELS * COLUMNS];
    c->simd->depthwise(&(qp_taps){ (const float *[]){ image, image + 1, image + 2 },
                                   (const float *[]){ weights, weights + 1, weights + 2 }, TAPS,
                                   PIXELS, COLUMNS, COLUMNS, bias, out, QP_UNBOUNDED });
    for (size_t i = 0; i < QP_LENGTH(out); i++) {
        float sum = bias[i % COLUMNS];
        for (size_t tap = 0; tap < TAPS; tap++)
            sum = fmaf(image[i + tap], weights[i % COLUMNS + tap], sum);
        EXPECT(c, out[i] == sum);
    }
    digest(c, out, sizeof out);
}

/* Whole numbers leave no rounding, so the plain sum must come out. */
static void winograd(checker *c)
{
    const qp_winograd w = { 15, 17, 15, 16, 1, 0, 19, 70 };
    const size_t count = w.out_height * w.out_width * w.outputs;
    const float *image = noise(c, w.height * w.width * w.inputs, 99, 1),
                *bias = noise(c, w.outputs, 99, 1);
    const float *weights = noise(c, 9 * w.inputs * w.outputs, 99, 1);
    float *packed = qp_new_array(c->ctx, float, qp_winograd_packed_size(c->simd, &w));
    qp_winograd_pack(c->simd, &w, weights, packed);
    qp_winograd_operands o = { image,
                               packed,
                               bias,
                               qp_new_array(c->ctx, float, count),
                               qp_alloc_raw(c->ctx, qp_winograd_scratch_size(&w)),
                               { -9999, INFINITY } };
    qp_winograd_run(c->simd, c->ctx, &w, &o);
    for (size_t i = 0; i < count; i++) {
        float sum = bias[i % w.outputs];
        for (size_t tap = 0; tap < 9; tap++) {
            size_t y = i / w.outputs / w.out_width + tap / 3 - w.top,
                   x = i / w.outputs % w.out_width + tap % 3 - w.left;
            for (size_t k = 0; y < w.height && x < w.width && k < w.inputs; k++)
                sum += image[(y * w.width + x) * w.inputs + k] *
                       weights[(tap * w.inputs + k) * w.outputs + i % w.outputs];
        }
        EXPECT(c, o.out[i] == qp_clamp(sum, o.clamp));
    }
    o.image = reals(c, w.height * w.width * w.inputs);
    qp_winograd_run(c->simd, c->ctx, &w, &o);
    digest(c, o.out, count * sizeof(float));
}

/* The solution must give the right-hand side back. */
static void cholesky(checker *c)
{
    const size_t size = 61, stride = qp_padded_stride(size), width = qp_padded_stride(COLUMNS);
    float *matrix = reals(c, size * stride), *factor = reals(c, size * stride);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++)
            factor[j * stride + i] = matrix[j * stride + i] = matrix[i * stride + j] +=
                i == j ? 12 : 0;
    float *wanted = reals(c, size * width),
          *x = memcpy(reals(c, size * width), wanted, size * width * sizeof *x);
    const qp_cholesky f = { c->simd, c->ctx, factor, size, stride };
    EXPECT(c, qp_cholesky_factor(&f));
    qp_cholesky_solve(&f, x, COLUMNS);
    for (size_t i = 0; i < size * COLUMNS; i++) {
        double sum = 0;
        for (size_t k = 0; k < size; k++)
            sum += matrix[i / COLUMNS * stride + k] * x[k * width + i % COLUMNS];
        EXPECT(c, fabs(sum - wanted[i / COLUMNS * width + i % COLUMNS]) < 1e-5);
    }
    digest(c, x, size * width * sizeof *x);
    matrix[40 * stride + 40] = 0;
    EXPECT(c, !qp_cholesky_factor(&(qp_cholesky){ c->simd, c->ctx, matrix, size, stride }));
}

static double gelu(double x)
{
    return x / 2 * erfc(-x * M_SQRT1_2);
}

static double gelu_by_tanh(double x)
{
    return x / (1 + exp(-M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x)));
}

static double logistic(double x)
{
    return 1 / (1 + exp(-x));
}

static void functions(checker *c)
{
    static double (*const exact[QP_SPAN_COUNT])(double) = { [QP_SPAN_LOGISTIC] = logistic,
                                                            [QP_SPAN_TANH] = tanh,
                                                            [QP_SPAN_ERF] = erf,
                                                            [QP_SPAN_GELU] = gelu,
                                                            [QP_SPAN_GELU_BY_TANH] = gelu_by_tanh,
                                                            [QP_SPAN_ABS] = fabs };
    float *x = reals(c, COUNT), out[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        x[i] = ldexpf(x[i], i % 2 ? 2 : between(c, -30, 30));
    for (size_t k = 0; k < QP_SPAN_COUNT; k++) {
        if (!exact[k])
            continue;
        c->simd->span[k](&(qp_span){ { x, x, x }, { 1 }, out, COUNT, QP_UNBOUNDED });
        /* In a tail, the rounding of the exponent counts in full. */
        for (size_t i = 0; i < COUNT; i++)
            EXPECT(c, fabs(out[i] - exact[k](x[i])) <=
                          fabs(exact[k](x[i])) * 4e-7 * (1 + fmin(x[i] * x[i], 100)) + 1e-36);
        digest(c, out, sizeof out);
        const float nan = NAN;
        c->simd->span[k](&(qp_span){ { &nan, x, x }, { 1 }, out, 1, QP_UNBOUNDED });
        EXPECT(c, isnan(out[0]));
    }
}

static void other_spans(checker *c)
{
    const float *a = noise(c, COUNT, 9, 0.37F), *b = noise(c, COUNT, 9, 0.37F);
    float out[COUNT];
    for (size_t k = QP_SPAN_NONE + 1; k < QP_SPAN_COUNT; k++) {
        c->simd->span[k](&(qp_span){ { a, b, b + 1 }, { 1, 1, 0 }, out, COUNT, { -2, 3 } });
        for (size_t i = 0; i < COUNT; i++) /* The bits of a NaN differ between architectures. */
            out[i] = isnan(out[i]) ? 9 : out[i];
        digest(c, out, sizeof out);
    }
}

static void softmax_rows(checker *c)
{
    float *x = noise(c, COUNT, 1 << 20, 0x1p-17F), out[COUNT];
    x[1] = -INFINITY;
    for (size_t count = 1; count < COUNT; count += count / 2 + 1) {
        float top = c->simd->exponentials(x, count, out);
        double sum = c->simd->sum(out, count), total = 0;
        for (size_t i = 0; i < count; i++)
            total += exp((double)(x[i] - top));
        EXPECT(c, top == c->simd->extremes(x, count).high && fabs(sum / total - 1) < 3e-7);
        EXPECT(c, count == 1 || out[1] == 0);
        digest(c, &sum, sizeof sum);
    }
}

static void statistics(checker *c)
{
    enum { BINS = 50 };
    float *x = noise(c, COUNT, 40, 0.1F);
    float sums[5][COLUMNS] = { { 0 } };
    uint32_t counts[BINS + QP_SPARE_BINS] = { 0 };
    c->simd->add_channel_sums(x, ROWS, COLUMNS,
                              &(qp_channel_sums){ sums[0], sums[1], sums[2], sums[3], sums[4] });
    c->simd->count_values(x, COUNT, (qp_interval){ -3, 4 }, BINS, counts);
    digest(c, sums, sizeof sums);
    digest(c, counts, BINS * sizeof *counts);

    const qp_channel_sums s = { sums[0], sums[1], sums[2], sums[3], sums[4] };
    for (size_t count = 1; count <= COLUMNS; count++) {
        x[count - 1] = (float)count;
        qp_interval all = { 1, (float)count };
        EXPECT(c, qp_interval_equal(c->simd->extremes(x, count), all));
        EXPECT(c, qp_interval_equal(c->simd->add_channel_sums(x, 1, count, &s), all));
        const float kept = x[count / 3];
        x[count / 3] = NAN;
        EXPECT(c, isnan(c->simd->extremes(x, count).low) &&
                      isnan(c->simd->add_channel_sums(x, 1, count, &s).high));
        x[count / 3] = kept;
    }
}

static void roundings(checker *c)
{
    const float *x = noise(c, COUNT, 999, 0.125F);
    const qp_interval codes = { -128, 127 };
    float even[COUNT], away[COUNT];
    c->simd->round(x, COUNT, 0.5F, codes, 1, even);
    c->simd->quantize(x, COUNT, 0.5F, codes, away);
    for (size_t i = 0; i < COUNT; i++)
        EXPECT(c, even[i] == qp_clamp(rintf(2 * x[i]), codes) &&
                      away[i] == qp_clamp(roundf(2 * x[i]), codes));
    digest(c, away, sizeof away);
}

static void check_rescaling(checker *c, qp_rounding rounding, bool is_wide)
{
    const float *high = noise(c, COUNT, 99, 1), *low = noise(c, COUNT, 9999, 1);
    int32_t bias[COLUMNS], mantissas[COLUMNS], exponents[COLUMNS];
    int64_t wide_bias[COLUMNS], carry[COUNT];
    float factors[COLUMNS], sums[COUNT];
    for (size_t i = 0; i < COLUMNS; i++) {
        wide_bias[i] = bias[i] = between(c, -999, 999);
        mantissas[i] = between(c, 1 << 30, INT32_MAX);
        exponents[i] = between(c, -9, 1);
        factors[i] = ldexpf((float)mantissas[i], exponents[i] - 31);
    }
    qp_rescaling r = { sums,
                       false,
                       carry,
                       ROWS,
                       COLUMNS,
                       bias,
                       mantissas,
                       exponents,
                       factors,
                       is_wide ? wide_bias : NULL,
                       { -20000, 30000 },
                       rounding };
    memcpy(sums, high, sizeof sums);
    c->simd->carry_digit(&r, 8, true);
    memcpy(sums, low, sizeof sums);
    c->simd->rescale(&r);
    for (size_t i = 0; i < r.rows * r.columns; i++) {
        int32_t sum = (int32_t)(high[i] * 256 + low[i]) + bias[i % COLUMNS];
        qp_multiplier m = { mantissas[i % COLUMNS], exponents[i % COLUMNS] };
        float code = is_wide                      ? (float)qp_rescale_wide(sum, m)
                     : rounding == QP_ROUNDS_ONCE ? rintf((float)sum * factors[i % COLUMNS])
                                                  : (float)qp_rescale(sum, m, rounding);
        EXPECT(c, sums[i] == qp_clamp(code, r.clamp));
    }
    digest(c, sums, sizeof sums);
}

static void rescalings(checker *c)
{
    const float *a = noise(c, COUNT, 255, 1), *b = noise(c, COUNT, 255, 1);
    const qp_interval codes = { -200, 255 };
    const qp_multiplier m = qp_multiplier_of(0x1.8p-8), half = qp_multiplier_of(0.5);
    float out[COUNT];
    for (qp_rounding rounding = 0; rounding < QP_ROUNDING_COUNT; rounding++) {
        check_rescaling(c, rounding, false);
        c->simd->multiply_scaled(&(qp_scaled_product){ a, b, out, COUNT, m, codes, rounding });
        for (size_t i = 0; i < COUNT; i++)
            EXPECT(c, out[i] ==
                          qp_clamp((float)qp_rescale((int32_t)(a[i] * b[i]), m, rounding), codes));
    }
    check_rescaling(c, QP_ROUNDS_TWICE, true);
    c->simd->add_scaled(&(qp_scaled_sum){ a, b, out, COUNT, 1 << 20, -(1 << 20), half, m,
                                          qp_multiplier_of(0x1.3p-19), codes });
    digest(c, out, sizeof out);
}

static void run(qp_ctx *ctx, void *failures)
{
#define CHECK(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(checker *c);
    } checks[] = { CHECK(float_products), CHECK(one_rounding), CHECK(code_products),
                   CHECK(depthwise),      CHECK(winograd),     CHECK(cholesky),
                   CHECK(functions),      CHECK(other_spans),  CHECK(softmax_rows),
                   CHECK(statistics),     CHECK(roundings),    CHECK(rescalings) };
    for (size_t i = 0; i < QP_LENGTH(checks); i++) {
        uint64_t portable = 0;
        size_t found = 0;
        for (ctx->most_lanes = 4; ctx->most_lanes <= 16; ctx->most_lanes *= 2) {
            checker c = { ctx, qp_simd_choose(ctx), .random = 1 };
            checks[i].run(&c);
            portable = ctx->most_lanes == 4 ? c.digest : portable;
            EXPECT(&c, c.digest == portable);
            found += c.failures;
        }
        /* As cmocka's lines, which tests/part counts. */
        printf("[ RUN      ] %s\n[ %8s ] %016" PRIx64 "\n", checks[i].name, found ? "FAILED" : "OK",
               portable);
        *(size_t *)failures += found;
    }
}

int main(void)
{
    qp_ctx ctx;
    size_t failures = 0;
    qp_ctx_init(&ctx);
    qp_code code = qp_try(&ctx, run, &failures);
    qp_ctx_free(&ctx);
    return code != QP_OK || failures > 0;
}
