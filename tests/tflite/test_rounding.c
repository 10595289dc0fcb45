/* The kernels over weights, and the grids that are built on them. */
#include "lib/kernels/simd.h"
#include "lib/quantize/rounding.h"
#include "lib/tensorflow/graph/value.h"
#include "tests/support/c/codec.h"

#include <float.h>
#include <math.h>

enum { LONGEST = 67, ODD_OFFSET = 3 };

static void store_float(char *values, size_t index, float value)
{
    memcpy(values + index * sizeof value, &value, sizeof value);
}

/* Seeded, from -1 to 1, and at an odd address. */
static char *noise(size_t count, uint32_t seed)
{
    char *values = (char *)qp_alloc_raw(ctx, count * sizeof(float) + ODD_OFFSET) + ODD_OFFSET;
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        store_float(values, i, (float)(seed >> 8) / 0x1p23f - 1);
    }
    return values;
}

/* With steps of 1/64: ties, both zeroes, values past the grid, and the ends of float32. */
static char *awkward_values(void)
{
    static const float awkward[] = { 0.5f / 64, 1.5f / 64, -2.5f / 64, -0.0f,        0,
                                     -1e-3f,    9,         -9,         FLT_TRUE_MIN, 1e30f };
    char *values = noise(LONGEST, 1);
    for (size_t i = 0; i < QP_LENGTH(awkward); i++)
        store_float(values, 5 * i + 1, awkward[i]);
    return values;
}

/* The widest set of this processor with at most so many lanes. */
static const qp_simd *kernels_with(size_t lanes)
{
    ctx->most_lanes = lanes;
    return qp_simd_choose(ctx);
}

static void peaks_are_the_largest_magnitudes(void **state)
{
    (void)state;
    char *values = awkward_values();
    store_float(values, 50, -INFINITY);
    store_float(values, 58, NAN);
    for (size_t lanes = 4; lanes <= 16; lanes *= 2)
        for (size_t stride = 0; stride < 2; stride++)
            for (size_t count = 0; count <= LONGEST; count++) {
                float got[LONGEST] = { 0.25f }, want[LONGEST] = { 0.25f }, x;
                kernels_with(lanes)->raise_peaks(values, count, got, stride);
                for (size_t i = 0; i < count; i++) {
                    memcpy(&x, values + i * sizeof x, sizeof x);
                    if (isnan(x) || fabsf(x) > want[i * stride])
                        want[i * stride] = fabsf(x);
                }
                assert_memory_equal(got, want, sizeof got);
            }
}

static void round_one_by_one(const qp_weight_span *s, char *out, qp_squares *squares)
{
    for (size_t i = 0; i < s->count; i++) {
        float x, step = s->steps[i * s->stride];
        memcpy(&x, s->weights + i * sizeof x, sizeof x);
        int32_t code = (int32_t)rintf(qp_clamp(x / step, s->codes));
        float rounded = (float)code * step, size = x * s->unit, error = (x - rounded) * s->unit;
        squares->signal[i % QP_PARTIAL_SUMS] += size * size;
        squares->noise[i % QP_PARTIAL_SUMS] += error * error;
        memcpy(out + i * s->out_size, s->out_size == 4 ? (void *)&rounded : &code, s->out_size);
    }
}

static void compare_rounding(qp_weight_span span)
{
    for (size_t lanes = 4; lanes <= 16; lanes *= 2)
        for (span.count = 0; span.count <= LONGEST; span.count++) {
            char out[2][LONGEST * sizeof(float)] = { 0 };
            qp_squares squares[2] = { 0 };
            span.out = out[0];
            kernels_with(lanes)->round_weights(&span, &squares[0]);
            round_one_by_one(&span, out[1], &squares[1]);
            assert_memory_equal(out[0], out[1], sizeof out[0]);
            assert_memory_equal(&squares[0], &squares[1], sizeof squares[0]);
        }
}

static void every_set_rounds_to_the_same_bits(void **state)
{
    (void)state;
    float steps[LONGEST];
    for (size_t i = 0; i < LONGEST; i++)
        steps[i] = i % 5 == 1 || i == 0 ? 1.0f / 64 : 0.003f * (float)i;
    for (size_t stride = 0; stride < 2; stride++)
        for (size_t size = 0; size <= 4; size += size ? size : 1) {
            float most = size == 2 ? INT16_MAX : INT8_MAX;
            compare_rounding((qp_weight_span){
                awkward_values(), 0, steps, stride, { -most, most }, NULL, size, 0.37f });
        }
}

static qp_value matrix(int64_t rows, int64_t columns, const void *values)
{
    return (qp_value){ QP_FLOAT32,
                       { 2, { rows, columns } },
                       { values, (size_t)(rows * columns) * sizeof(float) } };
}

static qp_rounded round_along(const qp_value *tensor, int axis, qp_dtype dtype)
{
    qp_grid grid = qp_grid_over(&tensor->shape, axis, 1, 8);
    assert_true(qp_grid_fit(ctx, &grid, tensor->data));
    return qp_grid_round(ctx, &grid, tensor->data, dtype);
}

static void each_channel_has_its_own_step(void **state)
{
    (void)state;
    qp_value tensor = matrix(2, 3, (float[]){ 127, -1, 0, 2.5f, 0.25f, 0 });
    assert_memory_equal(round_along(&tensor, 1, QP_INT8).data,
                        ((int8_t[]){ 127, -127, 0, 2, 32, 0 }), 6);
    assert_memory_equal(round_along(&tensor, 0, QP_INT8).data,
                        ((int8_t[]){ 127, -1, 0, 127, 13, 0 }), 6);
}

/* The error of uniform values on 255 levels is a 254th of their size. */
static void uniform_noise_has_its_known_ratio(void **state)
{
    (void)state;
    qp_value tensor = matrix(4096, 24, noise((size_t)4096 * 24, 3));
    assert_float_equal(round_along(&tensor, 1, QP_NO_TYPE).snr, 20 * log10(254), 0.05);
}

static void rounded_values_stay_as_they_are(void **state)
{
    (void)state;
    qp_value tensor = matrix(9, 301, noise((size_t)9 * 301, 4));
    qp_value once = matrix(9, 301, round_along(&tensor, 1, QP_FLOAT32).data);
    qp_rounded twice = round_along(&once, 1, QP_FLOAT32);
    assert_memory_equal(twice.data, once.data.data, once.data.size);
    assert_true(twice.snr == QP_EXACT_SNR);
}

static void the_largest_floats_stay_finite(void **state)
{
    (void)state;
    qp_value tensor = matrix(2, 2, (float[]){ FLT_MAX, FLT_TRUE_MIN, -FLT_MAX, 0 });
    qp_rounded rounded = round_along(&tensor, 1, QP_FLOAT32);
    qp_value values = matrix(2, 2, rounded.data);
    assert_float_equal(qp_value_at(&values, 2) / FLT_MAX, -1, 1e-4);
    assert_true(qp_value_at(&values, 1) == 0 && rounded.snr > 80);
}

static void run_backwards(void *calls, qp_task *task, void *argument, size_t count)
{
    *(size_t *)calls += count;
    while (count-- > 0)
        task(argument, count);
}

static void the_order_of_tasks_changes_no_bit(void **state)
{
    (void)state;
    qp_value tensor = matrix(1021, 1031, noise((size_t)1021 * 1031, 5));
    for (int axis = 0; axis < 2; axis++) {
        size_t calls = 0;
        ctx->parallel = NULL;
        qp_rounded alone = round_along(&tensor, axis, QP_INT8);
        ctx->parallel = run_backwards;
        ctx->parallel_user = &calls;
        qp_rounded shared = round_along(&tensor, axis, QP_INT8);
        assert_true(calls > 2 && alone.snr == shared.snr);
        assert_memory_equal(shared.data, alone.data, tensor.data.size / sizeof(float));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(peaks_are_the_largest_magnitudes),
        CODEC_TEST(every_set_rounds_to_the_same_bits),
        CODEC_TEST(each_channel_has_its_own_step),
        CODEC_TEST(uniform_noise_has_its_known_ratio),
        CODEC_TEST(rounded_values_stay_as_they_are),
        CODEC_TEST(the_largest_floats_stay_finite),
        CODEC_TEST(the_order_of_tasks_changes_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
