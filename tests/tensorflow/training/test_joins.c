/* A concat is quantized only when its inputs are. */
#include "tests/support/c/rules.h"

#include <string.h>

/* clang-format off */
#define BRANCHES INPUT("x") LAYER("a", "x") LAYER("b", "x")

static void a_concat_of_quantized_inputs_is_quantized_and_so_are_they(void **state)
{
    (void)state;
    rewrite("", BRANCHES CONCAT("join", "a/BiasAdd", "b/BiasAdd"));
    assert_string_equal(each_of("quantizers", "tensor"), "a/w/read a/BiasAdd b/w/read b/BiasAdd join");
}

static void being_quantized_passes_through_pools_reshapes_and_concats(void **state)
{
    (void)state;
    rewrite("", BRANCHES OP1("pool", "MaxPool", "a/BiasAdd") INTEGER("shape", -1) OP2("flat", "Reshape", "b/BiasAdd", "shape")
                CONCAT("inner", "pool", "flat") OP1("again", "AvgPool", "inner") CONCAT("outer", "again", "pool"));
    assert_quantized("inner");
    assert_quantized("outer");
    assert_quantized("pool"); /* two joins read it */
    assert_not_quantized("again");
    assert_not_quantized("flat");
}

static void an_input_or_a_constant_beside_a_quantized_one_counts(void **state)
{
    (void)state;
    rewrite("", BRANCHES CONCAT("raw", "x", "a/BiasAdd") CONCAT("padded", "b/BiasAdd", "a/w/read"));
    assert_quantized("raw");
    assert_quantized("padded");
}

static void a_concat_of_raw_inputs_is_left_alone(void **state)
{
    (void)state;
    rewrite("", INPUT("x") INPUT("y") CONCAT("join", "x", "y") CONV("c", "join"));
    assert_not_quantized("join");
    assert_skipped("join", "raw_inputs");
}

static void one_float_input_leaves_it_in_float_and_is_named(void **state)
{
    (void)state;
    rewrite("", BRANCHES OP1("erf", "Erf", "b/BiasAdd") OP1("pool", "MaxPool", "erf") CONCAT("join", "a/BiasAdd", "pool"));
    assert_not_quantized("join");
    assert_skipped("join", "float_input");
    assert_mentions(field_of("skipped", "node", "join", "detail"), "Erf has no int8 kernel");
    assert_reported("summary.float_ops", "3");
    assert_reported("summary.fully_quantized", "false");
}

static void a_concat_of_shapes_is_left_alone_and_unreported(void **state)
{
    (void)state;
    rewrite("", INPUT("x") LAYER("a", "x") OP1("shape", "Shape", "a/BiasAdd") INTEGER("axis", 0)
                NODE("join", "ConcatV2", IN("shape") IN("shape") IN("axis") TYPE("T", "DT_INT32"))
                OP2("y", "Reshape", "a/BiasAdd", "join"));
    assert_not_quantized("join");
    assert_reported("skipped", "[]");
}

static void a_concat_that_no_output_needs_is_left_alone(void **state)
{
    (void)state;
    rewrite("outputs=a/BiasAdd", BRANCHES CONCAT("join", "a/BiasAdd", "b/BiasAdd"));
    assert_not_quantized("join");
    assert_skipped("b/Conv2D", "off_path");
    assert_reported("summary.fully_quantized", "true");
}

static void contrib_gives_it_no_range_and_says_so(void **state)
{
    (void)state;
    rewrite("rules=contrib", BRANCHES CONCAT("join", "a/BiasAdd", "b/BiasAdd"));
    assert_skipped("join", "missed_by_contrib");
}
/* clang-format on */

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULES_TEST(a_concat_of_quantized_inputs_is_quantized_and_so_are_they),
        RULES_TEST(being_quantized_passes_through_pools_reshapes_and_concats),
        RULES_TEST(an_input_or_a_constant_beside_a_quantized_one_counts),
        RULES_TEST(a_concat_of_raw_inputs_is_left_alone),
        RULES_TEST(one_float_input_leaves_it_in_float_and_is_named),
        RULES_TEST(a_concat_of_shapes_is_left_alone_and_unreported),
        RULES_TEST(a_concat_that_no_output_needs_is_left_alone),
        RULES_TEST(contrib_gives_it_no_range_and_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
