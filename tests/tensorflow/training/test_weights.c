/* Weights of every kind are found. */
#include "tests/support/c/rules.h"

#include <string.h>

/* clang-format off */
#define PART(n) VARIABLE("w/part_" #n, DIM(1) DIM(1) DIM(2) DIM(4))
#define READ(n) IN("w/part_" #n "/read")
#define JOINED(reads) INTEGER("axis", 2) NODE("w/concat", "ConcatV2", reads IN("axis") TYPE("T", "DT_FLOAT")) \
    OP1("w", "Identity", "w/concat")
#define USED INPUT("x") OP2("c/Conv2D", "Conv2D", "x", "w") BIAS("c")

static const char one_part[] = PART(0) OP1("w", "Identity", "w/part_0/read") USED;
static const char two_parts[] = PART(0) PART(1) JOINED(READ(0) READ(1)) USED;
static const char three_parts[] = PART(0) PART(1) PART(2) JOINED(READ(0) READ(1) READ(2)) USED;

static void one_partition_is_found_by_both_rule_sets(void **state)
{
    (void)state;
    rewrite("rules=contrib", one_part);
    assert_string_equal(quantizer_on("w"), "c/weights_quant/FakeQuantWithMinMaxVars");
    rewrite("", one_part);
    assert_string_equal(quantizer_on("w"), "c/weights_quant/FakeQuantWithMinMaxVars");
    assert_reported("matches.0.weights.source", "w");
}

static void two_partitions_are_quantized_once_they_are_joined(void **state)
{
    (void)state;
    rewrite("rules=contrib", two_parts);
    assert_string_equal(each_of("quantizers", "tensor"), "w c/BiasAdd");
    assert_reported("matches.0.weights.kind", "partitioned");
}

static void three_partitions_are_found_with_their_whole_shape(void **state)
{
    (void)state;
    rewrite("", three_parts);
    assert_reported("matches.0.weights", "{\"source\":\"w\",\"kind\":\"partitioned\",\"shape\":[1,1,6,4]}");
    assert_reported("variables.0.shape", "[4]");
}

static void contrib_misses_three_partitions_and_says_so(void **state)
{
    (void)state;
    rewrite("rules=contrib", three_parts);
    assert_skipped("c/Conv2D", "missed_by_contrib");
    assert_reported("summary.layers", "1");
    assert_reported("summary.layers_quantized", "0");
}

static void a_resource_variable_is_found(void **state)
{
    (void)state;
    rewrite("", STORED("v", "VarHandleOp", DIM(1) DIM(1) DIM(4) DIM(4))
                NODE("w", "ReadVariableOp", IN("v") TYPE("dtype", "DT_FLOAT")) USED);
    assert_reported("matches.0.weights.kind", "resource");
}

static void weights_may_be_on_the_left(void **state)
{
    (void)state;
    rewrite("", INPUT("x") VARIABLE("w", DIM(4) DIM(4)) OP2("y", "MatMul", "w/read", "x"));
    assert_string_equal(field_of("quantizers", "role", "weights", "tensor"), "w/read");
}

static void only_convolutions_get_a_range_for_each_channel(void **state)
{
    (void)state;
    rewrite("", INPUT("x") CONV("c", "x") VARIABLE("w", DIM(4) DIM(4)) OP2("y", "MatMul", "c/Conv2D", "w/read"));
    assert_string_equal(each_of("quantizers", "per_channel"), "true false false false");
    rewrite("per_channel=false", INPUT("x") CONV("c", "x"));
    assert_string_equal(each_of("quantizers", "per_channel"), "false false");
}

static void a_product_of_two_activations_has_no_weights(void **state)
{
    (void)state;
    rewrite("", INPUT("x") LAYER("a", "x") OP2("y", "BatchMatMulV2", "a/BiasAdd", "a/BiasAdd"));
    assert_reported("matches.1.weights", "null");
    assert_quantized("y");
}

static void towers_share_their_ranges(void **state)
{
    (void)state;
    rewrite("mode=eval", INPUT("x") CONV("clone_0/c", "x") CONV("clone_1/c", "x"));
    assert_reported("summary.quantizers", "4");
    assert_string_equal(each_of("variables", "name"),
                        "c/weights_quant/min c/weights_quant/max c/act_quant/min c/act_quant/max");
}

static void a_second_layer_in_a_scope_does_not_rename_the_first(void **state)
{
    (void)state;
    rewrite("", INPUT("x") CONV("c", "x") OP2("c/Conv2D_1", "Conv2D", "c/Conv2D", "c/w/read"));
    assert_reported("matches.0.quantizers.0", "c/weights_quant/FakeQuantWithMinMaxVars");
    assert_reported("matches.1.quantizers.0", "c/Conv2D_1/kernel_quant/FakeQuantWithMinMaxVars");
}
/* clang-format on */

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULES_TEST(one_partition_is_found_by_both_rule_sets),
        RULES_TEST(two_partitions_are_quantized_once_they_are_joined),
        RULES_TEST(three_partitions_are_found_with_their_whole_shape),
        RULES_TEST(contrib_misses_three_partitions_and_says_so),
        RULES_TEST(a_resource_variable_is_found),
        RULES_TEST(weights_may_be_on_the_left),
        RULES_TEST(only_convolutions_get_a_range_for_each_channel),
        RULES_TEST(a_product_of_two_activations_has_no_weights),
        RULES_TEST(towers_share_their_ranges),
        RULES_TEST(a_second_layer_in_a_scope_does_not_rename_the_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
