/* The kernels over weights, and the grids that are built on them. */
#include "lib/tensorflow/codec/checkpoint/crc32c.h"
#include "lib/tensorflow/numbers/grid.h"
#include "lib/tensorflow/numbers/kernels.h"
#include "tests/support/c/codec.h"

#include <float.h>
#include <math.h>

enum { LONGEST = 67, ODD_OFFSET = 3 };

/* Seeded, from -1 to 1, and at an odd address. */
static char *noise(size_t count, uint32_t seed)
{
    char *values = (char *)qp_alloc_raw(ctx, count * sizeof(float) + ODD_OFFSET) + ODD_OFFSET;
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        qp_store_float(values, i, (float)(seed >> 8) / 0x1p23f - 1);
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
        qp_store_float(values, 5 * i + 1, awkward[i]);
    return values;
}

static const qp_kernels *vector_kernels(void)
{
    if (qp_best_kernels() == &qp_portable_kernels)
        skip();
    return qp_best_kernels();
}

static void vector_peaks_have_the_portable_bits(void **state)
{
    (void)state;
    const qp_kernels *kernels[] = { &qp_portable_kernels, vector_kernels() };
    char *values = awkward_values();
    qp_store_float(values, 50, -INFINITY);
    qp_store_float(values, 58, NAN);
    for (size_t stride = 0; stride < 2; stride++) {
        for (size_t count = 0; count <= LONGEST; count++) {
            float peaks[2][LONGEST] = { { 0.25f }, { 0.25f } };
            for (int k = 0; k < 2; k++)
                kernels[k]->peak(values, count, peaks[k], stride);
            assert_memory_equal(peaks[0], peaks[1], sizeof peaks[0]);
        }
    }
}

static void compare_rounding(const qp_rounding *how)
{
    const qp_kernels *kernels[] = { &qp_portable_kernels, vector_kernels() };
    const char *values = awkward_values();
    for (size_t count = 0; count <= LONGEST; count++) {
        char out[2][LONGEST * sizeof(float)] = { 0 };
        qp_squares squares[2] = { 0 };
        for (int k = 0; k < 2; k++)
            kernels[k]->round(values, count, how, out[k], &squares[k]);
        assert_memory_equal(out[0], out[1], sizeof out[0]);
        assert_memory_equal(&squares[0], &squares[1], sizeof squares[0]);
    }
}

static void vector_rounding_has_the_portable_bits(void **state)
{
    (void)state;
    static const qp_dtype types[] = { QP_INT8, QP_INT16, QP_FLOAT32, QP_NO_TYPE };
    float steps[LONGEST];
    for (size_t i = 0; i < LONGEST; i++)
        steps[i] = i % 5 == 1 || i == 0 ? 1.0f / 64 : 0.003f * (float)i;
    for (size_t stride = 0; stride < 2; stride++) {
        for (size_t i = 0; i < QP_LENGTH(types); i++) {
            float most = types[i] == QP_INT16 ? INT16_MAX : INT8_MAX;
            compare_rounding(&(qp_rounding){ steps, stride, -most, most, 0.37f, types[i] });
        }
    }
}

static void the_fast_checksum_is_the_portable_one(void **state)
{
    (void)state;
    const qp_crc32c *crc = qp_crc32c_new(ctx);
    for (qp_str bytes = { noise(LONGEST, 6), 0 }; bytes.size <= LONGEST; bytes.size++)
        assert_int_equal(qp_crc32c_extend(crc, 7, bytes), qp_crc32c_extend_portably(crc, 7, bytes));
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
    assert_true(qp_grid_fit(ctx, &grid, tensor));
    return qp_grid_round(ctx, &grid, tensor, dtype);
}

static void each_channel_has_its_own_step(void **state)
{
    (void)state;
    qp_value tensor = matrix(2, 3, (float[]){ 127, -1, 0, 2.5f, 0.25f, 0 });
    assert_memory_equal(round_along(&tensor, 1, QP_INT8).value.data.data,
                        ((int8_t[]){ 127, -127, 0, 2, 32, 0 }), 6);
    assert_memory_equal(round_along(&tensor, 0, QP_INT8).value.data.data,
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
    qp_value once = round_along(&tensor, 1, QP_FLOAT32).value;
    qp_rounded twice = round_along(&once, 1, QP_FLOAT32);
    assert_bytes(twice.value.data, once.data);
    assert_true(twice.snr == QP_EXACT_SNR);
}

static void the_largest_floats_stay_finite(void **state)
{
    (void)state;
    qp_value tensor = matrix(2, 2, (float[]){ FLT_MAX, FLT_TRUE_MIN, -FLT_MAX, 0 });
    qp_rounded rounded = round_along(&tensor, 1, QP_FLOAT32);
    assert_float_equal(qp_value_at(&rounded.value, 2) / FLT_MAX, -1, 1e-4);
    assert_true(qp_value_at(&rounded.value, 1) == 0 && rounded.snr > 80);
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
        assert_bytes(shared.value.data, alone.value.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(vector_peaks_have_the_portable_bits),
        CODEC_TEST(vector_rounding_has_the_portable_bits),
        CODEC_TEST(the_fast_checksum_is_the_portable_one),
        CODEC_TEST(each_channel_has_its_own_step),
        CODEC_TEST(uniform_noise_has_its_known_ratio),
        CODEC_TEST(rounded_values_stay_as_they_are),
        CODEC_TEST(the_largest_floats_stay_finite),
        CODEC_TEST(the_order_of_tasks_changes_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
