/* Samples as NumPy saves them: each form gives the file that plain float32 does, or a clear error.
 */
#include "tests/support/c/tflite.h"

#include <math.h>

#define WEIGHTS NUMBERS("w", DIM(3) DIM(2), "1, -2, 0.5, 4, -1, 3")
#define DENSE QP_STR(SHAPED_INPUT("x", DIM(3)) WEIGHTS OP("y", "MatMul", "'x', 'w'"))
#define TWO_INPUTS(size)                                                                           \
    QP_STR(SHAPED_INPUT("speed", DIM(3)) SHAPED_INPUT("angle", DIM(size))                          \
               WEIGHTS OP("sum", "Sub", "'speed', 'angle'") OP("y", "MatMul", "'sum', 'w'"))

static const float values[] = { 1, 2, 3, 40, 5, 6 }, others[] = { -1, 0, 1, 2, 1, 0 };
#define PLAIN floats_of("2, 3", values, 6)
#define OTHERS floats_of("2, 3", others, 6)

static void assert_same_file(qp_str model, qp_str samples, qp_str plain)
{
    assert_bytes(convert_model(model, samples, "").file, convert_model(model, plain, "").file);
}

static void assert_refused(qp_str model, qp_str samples, const char *words)
{
    assert_error(try_conversion((job_setup){ model, samples, .options = "" }).error,
                 QP_ERR_INVALID_SAMPLES, words);
}

static qp_str npz_of(const char *first, qp_str a, const char *second, qp_str b)
{
    return archive_of("zip", FILES(FILE_OF(first, a), FILE_OF(second, b)));
}

static void every_numeric_type_gives_the_same_file(void **state)
{
    (void)state;
    static const double doubles[] = { 1, 2, 3, 40, 5, 6 };
    static const int64_t longs[] = { 1, 2, 3, 40, 5, 6 };
    static const uint16_t halves[] = { 0x3c00, 0x4000, 0x4200, 0x5100, 0x4500, 0x4600 };
    assert_same_file(DENSE, npy_of("<f8", false, "2, 3", doubles, sizeof doubles), PLAIN);
    assert_same_file(DENSE, npy_of("<i8", false, "2L, 3L", longs, sizeof longs), PLAIN);
    assert_same_file(DENSE, npy_of("<f2", false, "2, 3", halves, sizeof halves), PLAIN);
    assert_same_file(DENSE, npy_of("|u1", false, "2, 3", "\1\2\3\50\5\6", 6), PLAIN);
    assert_same_file(DENSE, npy_of("|i1", false, "2, 3", "\377\0\1\2\1\0", 6), OTHERS);
}

static void a_type_may_be_written_in_any_way_that_numpy_reads(void **state)
{
    (void)state;
    static const char *const names[] = { "f4", "float32", "=f4", "<f", "single" };
    for (size_t i = 0; i < QP_LENGTH(names); i++)
        assert_same_file(DENSE, npy_of(names[i], false, "2, 3", values, sizeof values), PLAIN);
    assert_same_file(DENSE, npy_of("uint8", false, "2, 3", "\1\2\3\50\5\6", 6), PLAIN);
    assert_refused(DENSE, npy_of("<c8", false, "2, 3", values, sizeof values), "not real numbers");
}

static void an_array_of_records_beside_the_samples_does_no_harm(void **state)
{
    (void)state;
    qp_str header = QP_STR("{'descr': [('shape', '<f4'), ('it\\'s (', '|u1', (2,))], "
                           "'fortran_order': False, 'shape': (1,), }\n");
    qp_str records =
        qp_concat(ctx, QP_STR("\x93NUMPY\1\0"), (qp_str){ (char[]){ (char)header.size, 0 }, 2 },
                  header, QP_STR("\0\0\0\0\1\2"));
    assert_same_file(DENSE, npz_of("notes.npy", records, "features.npy", PLAIN), PLAIN);
}

static void byte_order_and_memory_order_do_not_matter(void **state)
{
    (void)state;
    static const float columns[] = { 1, 40, 2, 5, 3, 6 };
    assert_same_file(DENSE, npy_of(">i2", false, "2, 3", "\0\1\0\2\0\3\0\50\0\5\0\6", 12), PLAIN);
    assert_same_file(DENSE, npy_of("<f4", true, "2, 3", columns, sizeof columns), PLAIN);
}

static void a_batch_axis_or_a_last_axis_of_one_may_be_there_or_not(void **state)
{
    (void)state;
    qp_str column = QP_STR(SHAPED_INPUT("x", DIM(3) DIM(1)) OP("y", "Tanh", "'x'"));
    assert_same_file(DENSE, floats_of("2, 1, 3", values, 6), PLAIN);
    assert_same_file(DENSE, floats_of("2, 3, 1", values, 6), PLAIN);
    assert_same_file(DENSE, floats_of("3,", values, 3), floats_of("1, 3", values, 3));
    assert_same_file(column, PLAIN, floats_of("2, 3, 1", values, 6));
}

static void open_sizes_are_those_of_the_samples(void **state)
{
    (void)state;
    qp_str model = QP_STR(SHAPED_INPUT("x", DIM(-1)) OP("y", "Tanh", "'x'"));
    conversion result = convert_model(model, PLAIN, "");
    assert_int_equal(json_integer_value(member(result, "tflite/inputs/0/shape/0")), 1);
    assert_int_equal(json_integer_value(member(result, "tflite/inputs/0/shape/1")), 3);
}

static void the_one_array_that_fits_is_taken(void **state)
{
    (void)state;
    qp_str labels = npy_of("|u1", false, "2,", "\0\1", 2);
    assert_same_file(DENSE, npz_of("labels.npy", labels, "features.npy", PLAIN), PLAIN);
    assert_same_file(DENSE, gzip_of(PLAIN), PLAIN);
    assert_refused(DENSE, npz_of("train.npy", PLAIN, "test.npy", OTHERS), "several arrays fit");
}

static void arrays_go_to_inputs_by_name_or_else_by_shape(void **state)
{
    (void)state;
    qp_str named = npz_of("angle.npy", OTHERS, "speed.npy", PLAIN),
           single = floats_of("2, 1", others, 2);
    conversion result = convert_model(TWO_INPUTS(3), named, "tune=false");
    assert_string_equal(text_at(result, "tflite/inputs/0/name"), "speed");
    assert_float_equal(json_number_value(member(result, "tflite/inputs/0/scale")), 40.0 / 255,
                       1e-6);
    assert_same_file(TWO_INPUTS(1), npz_of("arr_0.npy", single, "arr_1.npy", PLAIN),
                     npz_of("speed.npy", PLAIN, "angle.npy", single));
    assert_refused(TWO_INPUTS(3), npz_of("arr_0.npy", PLAIN, "arr_1.npy", OTHERS),
                   "under the input's name");
    assert_refused(TWO_INPUTS(3),
                   npz_of("speed.npy", PLAIN, "angle.npy", floats_of("1, 3", others, 3)),
                   "send as many of each");
}

static void a_wrong_shape_is_refused_with_both_shapes(void **state)
{
    (void)state;
    assert_refused(DENSE, floats_of("3, 2", values, 6), "wants ?x3");
    assert_refused(DENSE, floats_of("3, 2", values, 6), "holds 3x2");
    assert_refused(DENSE, floats_of("1, 2, 3", values, 6), "no array fits");
    assert_refused(DENSE, floats_of("0, 3", values, 0), "holds no samples");
}

static void damaged_and_foreign_files_are_refused(void **state)
{
    (void)state;
    assert_refused(DENSE, floats_of("2, 3", values, 5), "cut short");
    assert_refused(DENSE, qp_str_head(PLAIN, 20), "cut short");
    assert_refused(DENSE, QP_STR(""), "empty");
    assert_refused(DENSE, QP_STR("1,2,3\n4,5,6\n"), "not a .npy");
    assert_refused(DENSE, QP_STR("\x80\4\x95"), "pickle");
    assert_refused(DENSE, npy_of("|O", false, "2, 3", "\x80\4", 2), "pickles");
}

static void values_that_the_model_cannot_take_are_refused(void **state)
{
    (void)state;
    qp_str lookup = QP_STR(TYPED_INPUT("x", "DT_INT32", DIM(3)) WEIGHTS NODE(
        "y", "Gather", "'w', 'x'", ATTR("Tparams", "type: DT_FLOAT")));
    assert_refused(DENSE, floats_of("2, 3", (float[]){ 1, 2, 3, 4, NAN, 6 }, 6), "sample 1");
    assert_refused(lookup, floats_of("1, 3", (float[]){ 0, 0.5F, 1 }, 3), "holds 0.5");
    assert_refused(lookup, floats_of("2, 3", (float[]){ 0, 1, 2, 0, 3, 1 }, 6),
                   "with sample 1, \"y\" looks up");
}

static void the_first_sample_with_a_bad_index_is_named(void **state)
{
    (void)state;
    qp_str lookup = QP_STR(TYPED_INPUT("x", "DT_INT32", DIM(1)) WEIGHTS NODE(
        "y", "Gather", "'w', 'x'", ATTR("Tparams", "type: DT_FLOAT")));
    /* The runs are dealt into 32 parts, so the later sample lies in the earlier part. */
    float tokens[40] = { [5] = 3, [33] = 3 };
    qp_str samples = floats_of("40, 1", tokens, 40);
    assert_refused(lookup, samples, "with sample 5,");
    assert_error(try_conversion((job_setup){ lookup, samples, .options = "inputs=x@4x1" }).error,
                 QP_ERR_INVALID_SAMPLES, "with the batch that starts with sample 4,");
}

static void a_model_that_makes_nan_gives_no_file(void **state)
{
    (void)state;
    qp_str root = QP_STR(SHAPED_INPUT("x", DIM(3)) OP("y", "Sqrt", "'x'"));
    qp_str broken = QP_STR(SHAPED_INPUT("x", DIM(3)) NUMBERS("w", DIM(3) DIM(1), "1, nan, 2")
                               OP("y", "MatMul", "'x', 'w'"));
    assert_refused(root, OTHERS, "NaN or infinity at \"y\"");
    job_setup in_batches = { root, floats_of("2, 3", (float[]){ 1, 2, 3, 4, -5, 6 }, 6),
                             .options = "inputs=x@2x3" };
    assert_error(try_conversion(in_batches).error, QP_ERR_INVALID_SAMPLES,
                 "with the batch that starts with sample 0,");
    assert_error(try_conversion((job_setup){ broken, PLAIN, .options = "" }).error,
                 QP_ERR_INVALID_WEIGHTS, "\"y\"");
}

static void ranges_stand_in_for_samples_and_give_no_accuracy(void **state)
{
    (void)state;
    job_setup setup = { DENSE, .ranges = QP_STR("{\"x\": [1, 40], \"y\": [-42, 36.5]}"),
                        .options = "" };
    conversion result = try_conversion(setup);
    assert_bytes(result.file, convert_model(DENSE, PLAIN, "tune=false").file);
    assert_null(member(result, "accuracy"));
}

static void with_no_samples_the_missing_ranges_are_named(void **state)
{
    (void)state;
    job_setup setup = { DENSE, .options = "" };
    assert_error(try_conversion(setup).error, QP_ERR_MISSING_RANGES, "\"x\"");
    setup.ranges = QP_STR("{\"x\": [1, 40]}");
    assert_error(try_conversion(setup).error, QP_ERR_MISSING_RANGES, "\"y\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(every_numeric_type_gives_the_same_file),
        CODEC_TEST(a_type_may_be_written_in_any_way_that_numpy_reads),
        CODEC_TEST(an_array_of_records_beside_the_samples_does_no_harm),
        CODEC_TEST(byte_order_and_memory_order_do_not_matter),
        CODEC_TEST(a_batch_axis_or_a_last_axis_of_one_may_be_there_or_not),
        CODEC_TEST(open_sizes_are_those_of_the_samples),
        CODEC_TEST(the_one_array_that_fits_is_taken),
        CODEC_TEST(arrays_go_to_inputs_by_name_or_else_by_shape),
        CODEC_TEST(a_wrong_shape_is_refused_with_both_shapes),
        CODEC_TEST(damaged_and_foreign_files_are_refused),
        CODEC_TEST(values_that_the_model_cannot_take_are_refused),
        CODEC_TEST(the_first_sample_with_a_bad_index_is_named),
        CODEC_TEST(a_model_that_makes_nan_gives_no_file),
        CODEC_TEST(ranges_stand_in_for_samples_and_give_no_accuracy),
        CODEC_TEST(with_no_samples_the_missing_ranges_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
