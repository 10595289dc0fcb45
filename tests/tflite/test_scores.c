/* Which ranges get room for an error score or a threshold, and which do not. */
#include "tests/support/c/tflite.h"

#define AXIS(name, number) CONSTANT(name, "DT_INT32", "", "int_val: " #number)
#define MEAN(name, x) NODE(name, "Mean", "'" x "', 'axis'", FLOATS ATTR("keep_dims", "b: true"))
#define DIFFERENCE OP("d", "Sub", "'x', 't'")
#define SQUARES DIFFERENCE OP("e", "Square", "'d'")
#define MSE SQUARES MEAN("s", "e")

/* `t` is near `x`: no difference passes 0.25, and so no square passes 1/16. */
#define START                                                                                      \
    SHAPED_INPUT("x", DIM(2))                                                                      \
    AXIS("axis", 1)                                                                                \
    NUMBERS("w", DIM(2) DIM(2), "0.875, 0.125, 0.125, 0.875") OP("t", "MatMul", "'x', 'w'")

static conversion convert_with(const char *nodes)
{
    return convert_model(qp_format(ctx, "%s%s", START, nodes),
                         floats_of("400, 2", noise(800, 9), 800), "tune=false");
}

/* The range ends a little under `most`, since the samples do not hold the very worst case. */
static void assert_reaches(conversion result, const char *name, double most)
{
    assert_float_equal(bound_of(result, name, 1), 0.92 * most, 0.1 * most);
}

static void assert_room(const char *nodes, double most)
{
    conversion result = convert_with(nodes);
    assert_reaches(result, "d", 0.75);
    assert_reaches(result, "y", most);
}

static void constant_factors_may_stand_before_and_after_the_square(void **state)
{
    (void)state;
    assert_room(DIFFERENCE NUMBERS("sigma", DIM(2), "0.5, 0.25") OP("z", "RealDiv", "'d', 'sigma'")
                    OP("e", "Square", "'z'") MEAN("y", "e"),
                10 * 9 / 16.0);
    assert_room(SQUARES NUMBERS("c", DIM(2), "1, 3") OP("z", "Mul", "'c', 'e'") MEAN("y", "z"),
                2 * 9 / 16.0);
    assert_room(DIFFERENCE NUMBERS("c", DIM(2), "1, 3") OP("z", "Mul", "'c', 'd'")
                    OP("e", "Mul", "'z', 'd'") MEAN("y", "e"),
                2 * 9 / 16.0);
}

static void a_dot_product_of_a_difference_with_itself_is_a_score(void **state)
{
    (void)state;
    assert_room(DIFFERENCE AXIS("last", 2) OP("row", "ExpandDims", "'d', 'axis'")
                    OP("column", "ExpandDims", "'d', 'last'")
                        OP("y", "BatchMatMulV2", "'row', 'column'"),
                2 * 9 / 16.0);
}

static void a_sum_with_a_negated_term_is_a_difference(void **state)
{
    (void)state;
    assert_room(OP("n", "Neg", "'x'") OP("d", "Add", "'t', 'n'") OP("e", "Abs", "'d'")
                    MEAN("y", "e"),
                0.75);
    assert_room(OP("n", "Neg", "'t'") OP("d", "Add", "'x', 'n'") OP("e", "Abs", "'d'")
                    MEAN("y", "e"),
                0.75);
}

static void room_is_carried_through_joins_sums_and_functions(void **state)
{
    (void)state;
    assert_room(MSE OP("a", "Abs", "'d'") MEAN("m", "a")
                    NODE("y", "ConcatV2", "'s', 'm', 'axis'", FLOATS ATTR("N", "i: 2")),
                0.75);
    assert_room(MSE OP("q", "Mul", "'d', 'd'") MEAN("m", "q") OP("y", "Add", "'s', 'm'"),
                2 * 9 / 16.0);
    assert_room(MSE NUMBERS("c", "", "2") OP("r", "Sqrt", "'s'") OP("y", "Add", "'r', 'c'"), 2.75);
}

static void a_score_that_is_only_compared_has_room(void **state)
{
    (void)state;
    conversion result = convert_with(MSE NUMBERS("c", "", "0.1") OP("y", "Greater", "'s', 'c'"));
    assert_reaches(result, "d", 0.75);
    assert_reaches(result, "s", 9 / 16.0);
}

static void a_range_goes_past_a_threshold_that_no_sample_reaches(void **state)
{
    (void)state;
    assert_reaches(convert_with(NUMBERS("c", "", "3") OP("y", "Greater", "'t', 'c'")), "t", 3.5);
    assert_true(bound_of(convert_with(NUMBERS("c", "", "-3") OP("y", "Less", "'t', 'c'")), "t", 0) <
                -3.1);
    assert_reaches(convert_with(NUMBERS("c", "", "1e30") OP("y", "Less", "'t', 'c'")), "t", 1);
}

static void a_score_can_reach_a_far_threshold_behind_a_function(void **state)
{
    (void)state;
    conversion result = convert_with(MSE NUMBERS("c", "", "2") OP("r", "Sqrt", "'s'")
                                         OP("y", "Greater", "'r', 'c'"));
    assert_true(bound_of(result, "s", 1) > 4.5 && bound_of(result, "s", 1) < 6);
}

static void a_logarithm_asks_no_more_room_of_a_tuned_score(void **state)
{
    (void)state;
    conversion result = convert_model(
        QP_STR(START MSE NUMBERS("c", "", "0.1") OP("v", "Add", "'s', 'c'") OP("y", "Log", "'v'")),
        floats_of("400, 2", noise(800, 9), 800), "min_r2=off");
    assert_true(bound_of(result, "s", 1) > 0.4 && bound_of(result, "s", 1) < 0.75);
}

static void the_variance_of_a_norm_has_no_room(void **state)
{
    (void)state;
    conversion result =
        convert_with(MEAN("m", "x") OP("d", "Sub", "'t', 'm'") OP("e", "Square", "'d'")
                         MEAN("s", "e") NUMBERS("c", "", "0.1") OP("v", "Add", "'s', 'c'")
                             OP("r", "Rsqrt", "'v'") OP("y", "Mul", "'d', 'r'"));
    assert_reaches(result, "d", 0.75);
    assert_reaches(result, "s", 0.75 * 0.75);
}

static void a_score_that_passes_a_layer_or_a_quantizer_has_no_room(void **state)
{
    (void)state;
    assert_reaches(
        convert_with(MSE NUMBERS("c", DIM(1) DIM(2), "0.3, 0.7") OP("y", "MatMul", "'s', 'c'")),
        "d", 0.25);
    assert_reaches(convert_with(MSE NODE("y", "FakeQuantWithMinMaxArgs", "'s'",
                                         ATTR("min", "f: 0") ATTR("max", "f: 0.07"))),
                   "d", 0.25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(constant_factors_may_stand_before_and_after_the_square),
        CODEC_TEST(a_dot_product_of_a_difference_with_itself_is_a_score),
        CODEC_TEST(a_sum_with_a_negated_term_is_a_difference),
        CODEC_TEST(room_is_carried_through_joins_sums_and_functions),
        CODEC_TEST(a_score_that_is_only_compared_has_room),
        CODEC_TEST(a_range_goes_past_a_threshold_that_no_sample_reaches),
        CODEC_TEST(a_score_can_reach_a_far_threshold_behind_a_function),
        CODEC_TEST(a_logarithm_asks_no_more_room_of_a_tuned_score),
        CODEC_TEST(the_variance_of_a_norm_has_no_room),
        CODEC_TEST(a_score_that_passes_a_layer_or_a_quantizer_has_no_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
