/* Tuning, the tensors that are blamed, precisions and min_snr, by the report of mode=tflite. */
#include "tests/support/c/tflite.h"

#include <math.h>

#define UNEVEN small_network(200)
#define SAMPLES images(64, 1)

static double weights_peak(conversion result, const char *layer)
{
    return bound_of(result, qp_format(ctx, "%s/weights", layer).data, 1);
}

static void oversized_channels_are_mended_also_from_few_samples(void **state)
{
    (void)state;
    conversion plain = convert_model(UNEVEN, SAMPLES, "tune=false"),
               tuned = convert_model(UNEVEN, SAMPLES, "");
    assert_true(snr_of(plain) < 15 && has_warning(plain, "low_accuracy", "\"y\""));
    assert_true(snr_of(tuned) > 30 && json_is_true(member(tuned, "accuracy/tuned")));
    assert_true(json_is_true(member(tuned, "summary/fully_quantized")));
    assert_true(snr_of(convert_model(UNEVEN, images(1, 1), "")) > 28);
}

/* One channel of "r" reaches 6, and two stay under 0.02. Scaled up, those would hit the bound of 6
 * on new samples that pass the old ones by a half. */
static void a_relu6_that_is_not_in_eight_bits_keeps_its_channels_as_they_are(void **state)
{
    (void)state;
    qp_str model =
        QP_STR(SHAPED_INPUT("x", DIM(2)) NUMBERS("v", DIM(2) DIM(3), "6, 0, 0, 0, 0.02, -0.02")
                   NUMBERS("w", DIM(3) DIM(1), "1, 300, -300") OP("m", "MatMul", "'x', 'v'")
                       OP("r", "Relu6", "'m'") OP("y", "MatMul", "'r', 'w'"));
    qp_str samples = floats_of("200, 2", noise(400, 9), 400);
    double in_eight_bits = weights_peak(convert_model(model, samples, ""), "y");
    assert_true(in_eight_bits < 150);
    assert_float_equal(weights_peak(convert_model(model, samples, "activation_bits=16"), "y"), 300,
                       30);
    assert_float_equal(weights_peak(convert_model(model, samples, "exclude=m min_r2=off"), "y"),
                       300, 30);
}

static void the_guilty_layer_is_named_and_its_remedy_works(void **state)
{
    (void)state;
    conversion plain = convert_model(UNEVEN, SAMPLES, "tune=false");
    assert_string_equal(text_at(plain, "accuracy/worst/0/node"), "pointwise");
    assert_string_equal(text_at(plain, "accuracy/worst/0/tensor"), "r2");
    assert_float_equal(json_number_value(member(plain, "accuracy/worst/0/snr_db")), snr_of(plain),
                       1);
    assert_true(json_number_value(member(plain, "matches/0/result_snr_db")) > 35);
    assert_true(json_number_value(member(plain, "matches/2/result_snr_db")) < 15);

    const char *precision = text_at(plain, "accuracy/worst/0/remedy/options/precision");
    conversion mended =
        convert_model(UNEVEN, SAMPLES, qp_format(ctx, "tune=false precision=%s", precision).data);
    assert_true(snr_of(mended) > 30);
    assert_int_equal(bits_of(mended, "r2"), 16);
    assert_int_equal(bits_of(mended, "r1"), 8);
}

static void a_residual_sum_joins_the_layers_that_feed_it(void **state)
{
    (void)state;
    qp_str model = QP_STR(SHAPED_INPUT("x", DIM(2)) NUMBERS("w", DIM(2) DIM(2), "1, 2, -3, 1")
                              OP("a", "MatMul", "'x', 'w'") OP("t", "Tanh", "'a'")
                                  OP("b", "MatMul", "'t', 'w'") OP("sum", "AddV2", "'t', 'b'")
                                      OP("y", "MatMul", "'sum', 'w'"));
    conversion result = convert_model(model, floats_of("16, 2", noise(32, 9), 32), "exclude=b");
    assert_null(member(result, "matches/0/after/0"));
    assert_string_equal(text_at(result, "skipped/0/node"), "b");
    assert_string_equal(text_at(result, "skipped/0/after/0"), "a");
    assert_string_equal(text_at(result, "joins/0/op"), "AddV2");
    assert_string_equal(text_at(result, "joins/0/after/0"), "a");
    assert_string_equal(text_at(result, "joins/0/after/1"), "b");
    assert_string_equal(text_at(result, "matches/1/after/0"), "sum");
}

static void min_snr_raises_the_fewest_and_its_precision_repeats_the_file(void **state)
{
    (void)state;
    conversion found = convert_model(UNEVEN, SAMPLES, "tune=false min_snr=25");
    assert_true(snr_of(found) >= 25);
    assert_string_equal(text_at(found, "precision"), "pointwise:w8a16,depthwise:w8a16");

    found = convert_model(UNEVEN, SAMPLES, "min_snr=55");
    assert_true(snr_of(found) >= 55 && json_is_false(member(found, "summary/fully_quantized")));
    const char *repeated = qp_format(ctx, "precision=%s", text_at(found, "precision")).data;
    assert_bytes(convert_model(UNEVEN, SAMPLES, repeated).file, found.file);
}

/* The extremes of few samples fit those samples closely, and would clip most new ones. */
static void with_few_samples_ranges_keep_their_room_and_the_figure_shows_why(void **state)
{
    (void)state;
    qp_str model = qp_concat(ctx, QP_STR(SHAPED_INPUT("x", DIM(8))),
                             constant_of("w", DIM(8) DIM(4), noise(32, 3), 32),
                             QP_STR(OP("y", "MatMul", "'x', 'w'")));
    qp_str few = floats_of("4, 8", noise(32, 9), 32);
    conversion plain = convert_model(model, few, "tune=false"),
               tuned = convert_model(model, few, "");
    assert_true(snr_of(tuned) > snr_of(plain));
    assert_true(bound_of(tuned, "y", 1) > 1.5 * bound_of(plain, "y", 1));

    /* Whichever file reaches a ratio, its `precision` gives it again. */
    conversion found =
        convert_model(model, few, qp_format(ctx, "min_snr=%g", snr_of(tuned) + 3).data);
    const char *repeated = qp_format(ctx, "precision=%s", text_at(found, "precision")).data;
    assert_bytes(convert_model(model, few, repeated).file, found.file);
}

static void a_ratio_out_of_reach_is_refused_with_the_report(void **state)
{
    (void)state;
    conversion result = try_conversion((job_setup){ UNEVEN, SAMPLES, .options = "min_snr=200" });
    assert_int_equal(result.error.code, QP_ERR_ACCURACY_NOT_MET);
    assert_true(json_number_value(member(result, "report/accuracy/outputs/0/snr_db")) > 60);
    convert_model(UNEVEN, SAMPLES,
                  qp_format(ctx, "min_snr=%s", text_at(result, "remedy/options/min_snr")).data);
}

static void four_bit_weights_are_packed_and_gain_from_tuning(void **state)
{
    (void)state;
    qp_str model = small_network(1);
    conversion plain = convert_model(model, SAMPLES, "weight_bits=4 tune=false");
    assert_in_range(convert_model(model, SAMPLES, "tune=false").file.size - plain.file.size, 290,
                    370);
    assert_true(snr_of(convert_model(model, SAMPLES, "weight_bits=4")) > snr_of(plain) + 2);
}

static void a_combination_that_the_runtime_gets_wrong_keeps_eight_bits(void **state)
{
    (void)state;
    conversion result =
        convert_model(small_network(1), SAMPLES, "weight_bits=4 activation_bits=16");
    assert_int_equal(bits_of(result, "pointwise/weights"), 4);
    assert_int_equal(bits_of(result, "depthwise/weights"), 8);
    assert_true(has_warning(result, "precision_not_supported", "\"depthwise\""));
}

static void an_excluded_layer_stays_in_float_and_is_reported(void **state)
{
    (void)state;
    conversion result = convert_model(small_network(1), SAMPLES, "exclude=pointwise");
    assert_string_equal(text_at(result, "skipped/0/node"), "pointwise");
    assert_int_equal(json_integer_value(member(result, "tflite/operators/DEQUANTIZE")), 1);
    assert_true(json_is_false(member(result, "summary/fully_quantized")));
    job_setup strict = { small_network(1), SAMPLES, .options = "exclude=pointwise strict=true" };
    assert_int_equal(try_conversion(strict).error.code, QP_ERR_NOT_FULLY_QUANTIZED);
}

/* A dense layer whose results are mostly small, and in one channel far below zero. */
static qp_str with_outlying_results(const char *activation)
{
    float *weights = noise(32, 3);
    return qp_concat(ctx, QP_STR(SHAPED_INPUT("x", DIM(8))),
                     constant_of("w", DIM(8) DIM(4), weights, 32),
                     QP_STR(NUMBERS("b", DIM(4), "0, 0, 0, -300") OP("m", "MatMul", "'x', 'w'")
                                OP("z", "BiasAdd", "'m', 'b'")),
                     qp_format(ctx, OP("y", "%s", "'z'"), activation));
}

static void what_a_softmax_or_a_sigmoid_ignores_takes_no_range(void **state)
{
    (void)state;
    qp_str samples = floats_of("200, 8", noise(1600, 9), 1600);
    static const char *const activations[] = { "Softmax", "Sigmoid" };
    for (size_t i = 0; i < QP_LENGTH(activations); i++) {
        qp_str model = with_outlying_results(activations[i]);
        conversion plain = convert_model(model, samples, "tune=false"),
                   tuned = convert_model(model, samples, "");
        assert_true(bound_of(plain, "z", 0) < -299 && bound_of(tuned, "z", 0) > -15);
        assert_true(snr_of(tuned) > snr_of(plain) + 15);
    }
}

/* The two logits are 1 apart, and share a level with a heavy tail. If both were clipped, they would
 * tie. */
static void logits_with_a_heavy_tail_get_room_above_their_extremes(void **state)
{
    (void)state;
    qp_str model = QP_STR(SHAPED_INPUT("x", DIM(1)) NUMBERS("w", DIM(1) DIM(2), "1, 1")
                              NUMBERS("b", DIM(2), "0, 1") OP("m", "MatMul", "'x', 'w'")
                                  OP("z", "BiasAdd", "'m', 'b'") OP("y", "Softmax", "'z'"));
    float heavy[100], light[100];
    for (size_t i = 0; i < 100; i++) {
        heavy[i] = 10 / sqrtf((float)i + 1);
        light[i] = (float)i / 10;
    }
    qp_str validation = floats_of("2, 1", (float[]){ 1, 14 }, 2);
    job_setup setup = { model, floats_of("100, 1", heavy, 100), .validation = validation,
                        .ranges = QP_STR("{\"x\": [0, 16]}"), .options = "min_r2=off" };
    assert_true(bound_of(try_conversion(setup), "z", 1) > 25);
    setup.samples = floats_of("100, 1", light, 100);
    assert_true(bound_of(try_conversion(setup), "z", 1) < 17);
}

/* The rounding errors of the weights, times the input's large mean, would shift every result. */
static void biases_take_back_the_shift_of_rounding(void **state)
{
    (void)state;
    enum { WIDTH = 800, COUNT = 16 };
    float *inputs = noise((size_t)WIDTH * COUNT, 2), *weights = noise((size_t)WIDTH * 2, 3),
          sums[2] = { 0 };
    for (size_t i = 0; i < (size_t)WIDTH * COUNT; i++)
        inputs[i] += 10;
    for (size_t i = 0; i < (size_t)WIDTH * 2; i++)
        sums[i % 2] -= 10 * weights[i];
    qp_str model = qp_concat(ctx, QP_STR(SHAPED_INPUT("x", DIM(800))),
                             constant_of("w", DIM(800) DIM(2), weights, 1600),
                             constant_of("b", DIM(2), sums, 2),
                             QP_STR(OP("m", "MatMul", "'x', 'w'") OP("y", "BiasAdd", "'m', 'b'")));
    qp_str samples = floats_of("16, 800", inputs, (size_t)WIDTH * COUNT);
    assert_true(snr_of(convert_model(model, samples, "weight_bits=4 tune=false")) < 8);
    assert_true(snr_of(convert_model(model, samples, "weight_bits=4")) > 18);
}

#define RANGE(low, high) ATTR("min", "f: " #low) ATTR("max", "f: " #high)
#define QUANTIZER(name, input, attrs) NODE(name, "FakeQuantWithMinMaxArgs", "'" input "'", attrs)

static void trained_quantizers_stay_as_they_are(void **state)
{
    (void)state;
    qp_str model = qp_concat(
        ctx, QP_STR(SHAPED_INPUT("x", DIM(8)) QUANTIZER("xq", "x", RANGE(-1, 1))),
        constant_of("w", DIM(8) DIM(4), noise(32, 3), 32),
        QP_STR(QUANTIZER(
            "wq", "w", RANGE(-1.4, 1.4) ATTR("narrow_range", "b: true") ATTR("num_bits", "i: 4"))),
        QP_STR(OP("m", "MatMul", "'xq', 'wq'") QUANTIZER("y", "m", RANGE(-4, 4))));
    conversion result = convert_model(model, floats_of("50, 8", noise(400, 9), 400), "");
    assert_bytes(result.file, convert_model(model, (qp_str){ 0 }, "").file);
    assert_int_equal(bits_of(result, "m/weights"), 4);
    assert_true(number_at(result, "accuracy/outputs/0/simulation_snr_db") > 40);
    /* Against float, the 4-bit weights count as error. */
    assert_in_range(snr_of(result), 12, 25);
}

static void a_result_of_convert_needs_no_samples(void **state)
{
    (void)state;
    qp_str model = with_outlying_results("Relu"), samples = floats_of("50, 8", noise(400, 9), 400);
    conversion result =
        convert_model(convert_model(model, samples, "mode=convert").file, (qp_str){ 0 }, "");
    assert_true(json_is_true(member(result, "summary/fully_quantized")));
}

static void a_tensor_that_does_no_harm_is_not_blamed(void **state)
{
    (void)state;
    float codes[256];
    for (size_t i = 0; i < QP_LENGTH(codes); i++)
        codes[i] = (float)i;
    qp_str model = qp_concat(ctx, QP_STR(SHAPED_INPUT("x", DIM(8))),
                             constant_of("w", DIM(8) DIM(4), noise(32, 3), 32),
                             QP_STR(OP("y", "MatMul", "'x', 'w'")));
    conversion result = convert_model(model, floats_of("32, 8", codes, 256), "tune=false");
    assert_int_equal(json_array_size(member(result, "accuracy/worst")), 1);
    assert_string_equal(text_at(result, "accuracy/worst/0/node"), "y");
}

static void activations_trained_under_eight_bits_get_a_warning(void **state)
{
    (void)state;
    qp_str model = QP_STR(SHAPED_INPUT("x", DIM(8)) QUANTIZER("xq", "x", RANGE(-1, 1)) OP(
        "t", "Tanh", "'xq'") QUANTIZER("y", "t", RANGE(-1, 1) ATTR("num_bits", "i: 4")));
    assert_true(has_warning(convert_model(model, (qp_str){ 0 }, ""), "precision_not_supported",
                            "training: \"y\""));
}

static void folded_weights_keep_their_name(void **state)
{
    (void)state;
    qp_str model = qp_concat(
        ctx, QP_STR(SHAPED_INPUT("x", DIM(8))), constant_of("w", DIM(8) DIM(4), noise(32, 3), 32),
        QP_STR(NUMBERS("gamma", DIM(4), "1, 2, 3, 4") OP("m", "MatMul", "'x', 'w'")
                   OP("y", "Mul", "'m', 'gamma'")));
    conversion result = convert_model(model, floats_of("50, 8", noise(400, 9), 400), "");
    assert_string_equal(text_at(result, "matches/0/weights/source"), "w");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(oversized_channels_are_mended_also_from_few_samples),
        CODEC_TEST(a_relu6_that_is_not_in_eight_bits_keeps_its_channels_as_they_are),
        CODEC_TEST(the_guilty_layer_is_named_and_its_remedy_works),
        CODEC_TEST(a_residual_sum_joins_the_layers_that_feed_it),
        CODEC_TEST(min_snr_raises_the_fewest_and_its_precision_repeats_the_file),
        CODEC_TEST(with_few_samples_ranges_keep_their_room_and_the_figure_shows_why),
        CODEC_TEST(a_ratio_out_of_reach_is_refused_with_the_report),
        CODEC_TEST(four_bit_weights_are_packed_and_gain_from_tuning),
        CODEC_TEST(a_combination_that_the_runtime_gets_wrong_keeps_eight_bits),
        CODEC_TEST(an_excluded_layer_stays_in_float_and_is_reported),
        CODEC_TEST(what_a_softmax_or_a_sigmoid_ignores_takes_no_range),
        CODEC_TEST(logits_with_a_heavy_tail_get_room_above_their_extremes),
        CODEC_TEST(biases_take_back_the_shift_of_rounding),
        CODEC_TEST(trained_quantizers_stay_as_they_are),
        CODEC_TEST(activations_trained_under_eight_bits_get_a_warning),
        CODEC_TEST(folded_weights_keep_their_name),
        CODEC_TEST(a_result_of_convert_needs_no_samples),
        CODEC_TEST(a_tensor_that_does_no_harm_is_not_blamed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
