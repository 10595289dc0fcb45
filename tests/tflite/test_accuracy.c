/* What mode=tflite measures, on which samples, and what it does about a file under the floor. */
#include "tests/support/c/tflite.h"

#define AXIS                                                                                       \
    NODE("axis", "Const", "",                                                                      \
         ATTR("dtype", "type: DT_INT32")                                                           \
             ATTR("value", "tensor { dtype: DT_INT32 tensor_shape {} int_val: 1 }"))

static qp_str dense_named(const char *name)
{
    return qp_concat(ctx, QP_STR(SHAPED_INPUT("x", DIM(8))),
                     constant_of("w", DIM(8) DIM(4), noise(32, 3), 32),
                     qp_format(ctx, OP("%s", "MatMul", "'x', 'w'"), name));
}

static qp_str dense(void)
{
    return dense_named("y");
}

static qp_str with_large_mean(void)
{
    return qp_concat(
        ctx, dense_named("m"),
        QP_STR(NUMBERS("b", DIM(4), "900, 900, 900, 900") OP("y", "BiasAdd", "'m', 'b'")));
}

static qp_str rows(size_t count)
{
    return floats_of(qp_format(ctx, "%zu, 8", count).data, noise(count * 8, 9), count * 8);
}

static float *scaled(float *values, size_t count, float factor)
{
    for (size_t i = 0; i < count; i++)
        values[i] *= factor;
    return values;
}

/* One feature is a million times the other, and both count alike. */
static qp_str raw_features(void)
{
    return QP_STR(SHAPED_INPUT("x", DIM(2)) NUMBERS("w", DIM(2) DIM(1), "1e-6, 1")
                      OP("y", "MatMul", "'x', 'w'"));
}

static qp_str raw_rows(void)
{
    float *values = noise(128, 9);
    for (size_t i = 0; i < 128; i += 2)
        values[i] *= 1e6F;
    return floats_of("64, 2", values, 128);
}

static double r2_of(conversion result)
{
    return number_at(result, "accuracy/outputs/0/r2");
}

static void assert_repeats(qp_str model, qp_str samples, conversion found)
{
    conversion again = convert_model(
        model, samples, qp_format(ctx, "precision=%s", text_at(found, "precision")).data);
    assert_bytes(again.file, found.file);
    assert_false(has_warning(again, "unmatched_pattern", ""));
}

static void a_quarter_is_held_out_but_none_of_under_eight_samples(void **state)
{
    (void)state;
    conversion result = convert_model(dense(), rows(40), "");
    assert_int_equal(number_at(result, "accuracy/samples"), 40);
    assert_int_equal(number_at(result, "accuracy/held_out"), 10);
    assert_int_equal(json_array_size(member(result, "warnings")), 0);
    assert_int_equal(number_at(convert_model(dense(), rows(8), ""), "accuracy/held_out"), 2);
    result = convert_model(dense(), rows(7), "");
    assert_int_equal(number_at(result, "accuracy/held_out"), 0);
    assert_true(has_warning(result, "nothing_held_out", "too few"));
}

/* One sample is a hundred times the others, and it is each of the 16 in turn. Held out or not, it
 * shows that new samples may be clipped. */
static void held_out_samples_set_no_range_and_an_outlier_always_shows(void **state)
{
    (void)state;
    size_t unseen = 0;
    for (size_t row = 0; row < 16; row++) {
        float *values = noise(128, 9);
        values[row * 8] = 100;
        conversion result = convert_model(dense(), floats_of("16, 8", values, 128), "tune=false");
        unseen += bound_of(result, "x", 1) < 2;
        assert_true(snr_of(result) < 15);
    }
    assert_int_equal(unseen, 4);
}

static void validation_samples_take_the_place_of_held_out_ones(void **state)
{
    (void)state;
    job_setup setup = { dense(), rows(40), .options = "min_r2=off", .validation = rows(12) };
    conversion result = try_conversion(setup);
    assert_int_equal(number_at(result, "accuracy/samples"), 52);
    assert_int_equal(number_at(result, "accuracy/held_out"), 12);
    assert_true(snr_of(result) > 35);
    setup.validation = floats_of("12, 8", scaled(noise(96, 4), 96, 5), 96);
    assert_true(snr_of(try_conversion(setup)) < 10);

    setup.validation = floats_of("12, 7", noise(84, 4), 84);
    result = try_conversion(setup);
    assert_int_equal(result.error.code, QP_ERR_INVALID_SAMPLES);
    assert_non_null(strstr(result.error.message, "in the validation file, no array fits"));
}

static void validation_samples_alone_judge_given_ranges(void **state)
{
    (void)state;
    job_setup setup = { dense(), .ranges = QP_STR("{\"x\": [-1, 1], \"y\": [-4, 4]}"),
                        .options = "min_snr=20", .validation = rows(12) };
    conversion result = try_conversion(setup);
    assert_true(snr_of(result) > 30);
    assert_float_equal(bound_of(result, "y", 1), 4, 0.05);
}

static void a_large_mean_does_not_hide_a_lost_result(void **state)
{
    (void)state;
    conversion plain = convert_model(with_large_mean(), rows(64), "min_r2=off");
    assert_true(snr_of(plain) > 45 && r2_of(plain) < 0.5);
    assert_string_equal(text_at(plain, "precision"), "");
    assert_true(has_warning(plain, "low_accuracy", "R squared"));

    conversion raised = convert_model(with_large_mean(), rows(64), "");
    assert_true(r2_of(raised) >= 0.99 && has_warning(raised, "raised", "\"y\""));
    assert_string_equal(text_at(raised, "tflite/outputs/0/dtype"), "int16");
    assert_repeats(with_large_mean(), rows(64), raised);
}

static void choosing_a_precision_turns_the_floor_off(void **state)
{
    (void)state;
    static const char *const choices[] = { "weight_bits=8", "activation_bits=8", "precision=*:w8a8",
                                           "tune=false" };
    for (size_t i = 0; i < QP_LENGTH(choices); i++) {
        assert_true(r2_of(convert_model(with_large_mean(), rows(64), choices[i])) < 0.5);
        const char *both = qp_format(ctx, "min_r2=0.9 %s", choices[i]).data;
        assert_true(r2_of(convert_model(with_large_mean(), rows(64), both)) >= 0.99);
    }
}

static void a_small_part_of_a_joined_output_counts_by_itself(void **state)
{
    (void)state;
    qp_str model =
        QP_STR(SHAPED_INPUT("x", DIM(8)) NUMBERS("size", "", "640") AXIS OP("score", "Tanh", "'x'")
                   OP("wide", "Mul", "'score', 'size'") OP("box", "Relu", "'wide'")
                       NODE("y", "ConcatV2", "'box', 'score', 'axis'", FLOATS ATTR("N", "i: 2")));
    conversion plain = convert_model(model, rows(64), "min_r2=off");
    assert_true(snr_of(plain) > 35 && r2_of(plain) < 0.5);
    assert_true(r2_of(convert_model(model, rows(64), "")) >= 0.99);
}

static void a_small_column_of_a_regression_counts_by_itself(void **state)
{
    (void)state;
    qp_str model = QP_STR(SHAPED_INPUT("x", DIM(2)) NUMBERS("w", DIM(2) DIM(2), "500, 0, 0, 1")
                              NUMBERS("b", DIM(2), "500, 1") OP("m", "MatMul", "'x', 'w'")
                                  OP("z", "BiasAdd", "'m', 'b'") OP("y", "Relu", "'z'"));
    qp_str samples = floats_of("64, 2", noise(128, 9), 128);
    assert_true(r2_of(convert_model(model, samples, "min_r2=off")) < 0.5);
    assert_true(r2_of(convert_model(model, samples, "")) >= 0.99);
}

static void an_output_that_never_varies_raises_nothing(void **state)
{
    (void)state;
    qp_str model = QP_STR(SHAPED_INPUT("x", DIM(8)) NUMBERS("b", "", "-5") NUMBERS("c", "", "0.3")
                              OP("low", "Add", "'x', 'b'") OP("dead", "Relu", "'low'")
                                  OP("y", "Add", "'dead', 'c'"));
    conversion result = convert_model(model, rows(64), "");
    assert_true(json_is_null(member(result, "accuracy/outputs/0/r2")));
    assert_string_equal(text_at(result, "precision"), "");
}

static void an_input_becomes_float_if_nothing_else_will_do(void **state)
{
    (void)state;
    conversion result = convert_model(raw_features(), raw_rows(), "");
    assert_true(r2_of(result) >= 0.99 && has_warning(result, "wide_ends", "x (float32)"));
    assert_string_not_equal(text_at(result, "tflite/outputs/0/dtype"), "float32");
    assert_non_null(strstr(text_at(result, "precision"), "@x:float"));
    assert_repeats(raw_features(), raw_rows(), result);
}

static void a_file_that_cannot_reach_the_floor_is_refused(void **state)
{
    (void)state;
    conversion result =
        try_conversion((job_setup){ raw_features(), raw_rows(), .options = "io=integer" });
    assert_int_equal(result.error.code, QP_ERR_ACCURACY_NOT_MET);
    assert_true(number_at(result, "report/accuracy/outputs/0/r2") < 0.9);
    assert_string_equal(text_at(result, "remedy/options/io"), "float");
    assert_true(r2_of(convert_model(raw_features(), raw_rows(), "io=float")) >= 0.99);
}

static void indices_are_held_to_the_floor_by_their_agreement(void **state)
{
    (void)state;
    qp_str model =
        qp_concat(ctx, with_large_mean(), QP_STR(AXIS OP("best", "ArgMax", "'y', 'axis'")));
    conversion plain = convert_model(model, rows(64), "min_r2=off");
    assert_true(number_at(plain, "accuracy/outputs/0/agreement") < 0.9);
    assert_true(number_at(convert_model(model, rows(64), ""), "accuracy/outputs/0/agreement") >=
                0.99);
}

static void a_rare_truth_value_is_not_lost_in_the_common_one(void **state)
{
    (void)state;
    qp_str model =
        qp_concat(ctx, with_large_mean(),
                  QP_STR(NUMBERS("limit", "", "902") OP("is", "Greater", "'y', 'limit'")));
    conversion plain = convert_model(model, rows(400), "min_r2=off");
    assert_true(number_at(plain, "accuracy/outputs/0/agreement") > 0.9);
    assert_true(has_warning(plain, "low_accuracy", "beyond chance"));
    assert_true(has_warning(convert_model(model, rows(400), ""), "raised", "beyond chance"));
}

static void masks_in_an_output_do_not_hide_its_other_values(void **state)
{
    (void)state;
    qp_str model =
        QP_STR(SHAPED_INPUT("x", DIM(8)) NUMBERS("zero", "", "0") NUMBERS("mask", "", "-1e9")
                   OP("keep", "Greater", "'x', 'zero'") OP("y", "SelectV2", "'keep', 'x', 'mask'"));
    assert_true(r2_of(convert_model(model, rows(64), "min_r2=off")) < 0.5);
    assert_true(r2_of(convert_model(model, rows(64), "")) >= 0.99);
}

static void one_validation_sample_leaves_the_floor_on(void **state)
{
    (void)state;
    job_setup setup = { with_large_mean(), rows(64), .options = "", .validation = rows(1) };
    assert_true(has_warning(try_conversion(setup), "raised", "\"y\""));
}

static void an_input_that_never_varies_needs_a_range(void **state)
{
    (void)state;
    job_setup setup = { dense(), floats_of("16, 8", scaled(noise(128, 9), 128, 0), 128),
                        .options = "" };
    conversion result = try_conversion(setup);
    assert_int_equal(result.error.code, QP_ERR_INVALID_SAMPLES);
    assert_non_null(strstr(result.error.message, "\"x\" is the same in every sample"));
    convert_model(setup.model, setup.samples, "min_r2=off");
    setup.ranges = QP_STR("{\"x\": [-1, 1]}");
    assert_int_equal(try_conversion(setup).error.code, QP_OK);
}

/* Each normalizes the two channels of "x", whose statistics are those of noise from -1 to 1, but
 * for a mean of 50 in the second. */
#define STATISTICS(dims, means, variances)                                                         \
    NUMBERS("mean", dims, means)                                                                   \
    NUMBERS("variance", dims, variances)                                                           \
    NUMBERS("one", dims, "1, 1")                                                                   \
    NUMBERS("epsilon", "", "0.001") OP("padded", "AddV2", "'variance', 'epsilon'")
#define TRAINED(dims) STATISTICS(dims, "0, 50", "0.33, 0.33")
#define FUSED(format)                                                                              \
    NODE("y", "FusedBatchNormV3", "'x', 'one', 'one', 'mean', 'variance'",                         \
         FLOATS ATTR("is_training", "b: false") ATTR("data_format", "s: '" format "'"))
#define AS_IN_KERAS                                                                                \
    OP("inverse", "Rsqrt", "'padded'")                                                             \
    OP("factor", "Mul", "'inverse', 'one'")                                                        \
    OP("scaled", "Mul", "'x', 'factor'")                                                           \
    OP("shift", "Mul", "'mean', 'factor'")                                                         \
    OP("offset", "Sub", "'one', 'shift'") OP("y", "AddV2", "'scaled', 'offset'")
#define AS_QUOTIENT                                                                                \
    OP("root", "Sqrt", "'padded'")                                                                 \
    OP("centred", "Sub", "'x', 'mean'") OP("y", "RealDiv", "'centred', 'root'")

/* `stride` is the distance from one channel to the next. */
static bool is_unusual(const char *norm, size_t stride, float spread, float shift)
{
    enum { COUNT = 16 * 8 };
    float *x = scaled(noise(COUNT, 9), COUNT, spread);
    for (size_t i = 0; i < COUNT; i++)
        x[i] += shift + 50 * (float)(i / stride % 2);
    qp_str model = qp_format(ctx, "%s%s", SHAPED_INPUT("x", DIM(2) DIM(2) DIM(2)), norm);
    return has_warning(
        convert_model(model, floats_of("16, 2, 2, 2", x, COUNT), "outputs=y tune=false"),
        "unusual_samples", "\"y\"");
}

static void samples_far_from_the_first_batch_norm_get_a_warning(void **state)
{
    (void)state;
    static const struct {
        const char *norm;
        size_t stride;
    } forms[] = {
        { TRAINED(DIM(2)) FUSED("NHWC"), 1 }, { TRAINED(DIM(2)) FUSED("NCHW"), 4 },
        { TRAINED(DIM(2)) AS_IN_KERAS, 1 },   { TRAINED(DIM(2) DIM(1) DIM(1)) AS_IN_KERAS, 4 },
        { TRAINED(DIM(2)) AS_QUOTIENT, 1 },
    };
    for (size_t i = 0; i < QP_LENGTH(forms); i++) {
        assert_false(is_unusual(forms[i].norm, forms[i].stride, 1, 0));
        assert_false(is_unusual(forms[i].norm, forms[i].stride, 0.4F, 0.5F));
        assert_true(is_unusual(forms[i].norm, forms[i].stride, 127, 0));
        assert_true(is_unusual(forms[i].norm, forms[i].stride, 1.0F / 127, 0));
        assert_true(is_unusual(forms[i].norm, forms[i].stride, 1, 5));
    }
    assert_false(is_unusual(STATISTICS(DIM(2), "0, 0", "1, 1") FUSED("NHWC"), 1, 127, 0));
}

static void samples_of_one_class_are_refused_if_the_model_is_sure(void **state)
{
    (void)state;
    static const char format[] =
        SHAPED_INPUT("x", DIM(1)) NUMBERS("w", DIM(1) DIM(2), "1, -1") NUMBERS("b", DIM(2), "%d, 0")
            OP("m", "MatMul", "'x', 'w'") OP("z", "BiasAdd", "'m', 'b'") OP("y", "Softmax", "'z'");
    /* There are more samples than are measured, so one that differs must be found among them all.
     */
    float *values = scaled(noise(4000, 9), 4000, 0.4F);
    job_setup sure = { qp_format(ctx, format, 6), floats_of("4000, 1", values, 4000),
                       .options = "" };
    conversion result = try_conversion(sure);
    assert_int_equal(result.error.code, QP_ERR_INVALID_SAMPLES);
    assert_non_null(strstr(result.error.message, "every sample in class 0"));
    convert_model(qp_format(ctx, format, 1), sure.samples, "");
    for (size_t i = 0; i < 4; i++) {
        values[i] = -4;
        convert_model(sure.model, floats_of("4000, 1", values, 4000), "");
        values[i] = 0;
    }
}

static void an_error_score_has_room_for_larger_errors(void **state)
{
    (void)state;
    static const char format[] = SHAPED_INPUT("x", DIM(2))
        AXIS NUMBERS("w", DIM(2) DIM(2), "0.5, 0.5, 0.5, 0.5") OP("t", "MatMul", "'x', 'w'")
            OP("d", "%s", "'x', 't'") OP("e", "%s", "'d'") OP("y", "Mean", "'e', 'axis'");
    qp_str samples = floats_of("200, 2", noise(400, 9), 400);
    /* No difference passes 1, and no sum 2. */
    conversion squares = convert_model(qp_format(ctx, format, "Sub", "Square"), samples, "");
    assert_true(bound_of(squares, "d", 1) > 2.4 && bound_of(squares, "y", 1) > 6);
    assert_true(r2_of(squares) > 0.9);
    conversion sizes = convert_model(qp_format(ctx, format, "Sub", "Abs"), samples, "");
    assert_true(bound_of(sizes, "y", 1) > 2.4 && bound_of(sizes, "y", 1) < 3.5);
    assert_true(bound_of(convert_model(qp_format(ctx, format, "Add", "Abs"), samples, ""), "y", 1) <
                2.4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(a_quarter_is_held_out_but_none_of_under_eight_samples),
        CODEC_TEST(held_out_samples_set_no_range_and_an_outlier_always_shows),
        CODEC_TEST(validation_samples_take_the_place_of_held_out_ones),
        CODEC_TEST(validation_samples_alone_judge_given_ranges),
        CODEC_TEST(a_large_mean_does_not_hide_a_lost_result),
        CODEC_TEST(choosing_a_precision_turns_the_floor_off),
        CODEC_TEST(a_small_part_of_a_joined_output_counts_by_itself),
        CODEC_TEST(a_small_column_of_a_regression_counts_by_itself),
        CODEC_TEST(an_output_that_never_varies_raises_nothing),
        CODEC_TEST(an_input_becomes_float_if_nothing_else_will_do),
        CODEC_TEST(a_file_that_cannot_reach_the_floor_is_refused),
        CODEC_TEST(indices_are_held_to_the_floor_by_their_agreement),
        CODEC_TEST(a_rare_truth_value_is_not_lost_in_the_common_one),
        CODEC_TEST(masks_in_an_output_do_not_hide_its_other_values),
        CODEC_TEST(one_validation_sample_leaves_the_floor_on),
        CODEC_TEST(an_input_that_never_varies_needs_a_range),
        CODEC_TEST(samples_far_from_the_first_batch_norm_get_a_warning),
        CODEC_TEST(samples_of_one_class_are_refused_if_the_model_is_sure),
        CODEC_TEST(an_error_score_has_room_for_larger_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
