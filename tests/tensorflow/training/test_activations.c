/* Only Relu and Relu6 fuse into the op before them. */
#include "tests/support/c/rules.h"

#include <string.h>

/* clang-format off */
#define RESIDUAL INPUT("x") LAYER("stem", "x") OP1("stem/Relu", "Relu", "stem/BiasAdd") \
    LAYER("block/c", "stem/Relu") OP1("block/c/Identity", "Identity", "block/c/BiasAdd") \
    OP2("block/add", "Add", "block/c/Identity", "stem/Relu")

static const char *const rule_sets[] = { "rules=full", "rules=contrib" };

static void an_add_before_an_identity_is_quantized(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        rewrite(rule_sets[i], RESIDUAL OP1("y", "Identity", "block/add"));
        assert_string_equal(quantizer_on("block/add"), "block/post_activation_bypass_quant/FakeQuantWithMinMaxVars");
    }
}

static void an_add_before_a_relu_or_relu6_is_not(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        rewrite(rule_sets[i % 2], i < 2 ? RESIDUAL OP1("y", "Relu", "block/add") : RESIDUAL OP1("y", "Relu6", "block/add"));
        assert_not_quantized("block/add");
    }
}

static void the_relu_that_an_add_takes_in_has_the_range(void **state)
{
    (void)state;
    rewrite("", RESIDUAL OP1("y", "Relu6", "block/add"));
    assert_string_equal(quantizer_on("y"), "block/act_quant/FakeQuantWithMinMaxVars");
    assert_string_equal(quantizer_on("block/c/BiasAdd"), "block/c/conv_quant/FakeQuantWithMinMaxVars");
}

static void an_identity_keeps_a_relu_from_fusing_into_an_add(void **state)
{
    (void)state;
    rewrite("", RESIDUAL OP1("same", "Identity", "block/add") OP1("y", "Relu", "same"));
    assert_quantized("block/add");
    assert_quantized("y");
}

static void an_add_with_a_second_reader_is_quantized_before_its_relu(void **state)
{
    (void)state;
    rewrite("", RESIDUAL OP1("y", "Relu", "block/add") OP1("z", "Tanh", "block/add"));
    assert_quantized("block/add");
}

static void a_leaky_relu_does_not_fuse(void **state)
{
    (void)state;
    rewrite("", INPUT("x") LAYER("c", "x") OP1("y", "LeakyRelu", "c/BiasAdd"));
    assert_string_equal(each_of("quantizers", "tensor"), "c/w/read c/BiasAdd y");
}

static void a_layer_takes_in_its_bias_and_relu(void **state)
{
    (void)state;
    rewrite("", INPUT("x") LAYER("c", "x") OP1("y", "Relu6", "c/BiasAdd"));
    assert_reported("matches.0.pattern", "conv+bias+relu6");
    assert_string_equal(each_of("quantizers", "tensor"), "c/w/read y");
}

static void sigmoid_and_tanh_have_fixed_ranges(void **state)
{
    (void)state;
    rewrite("mode=eval", INPUT("x") OP1("s", "Sigmoid", "x") OP1("t", "Tanh", "s"));
    assert_string_equal(each_of("quantizers", "range"), "[0.0,0.99609375] [-1.0,0.9921875]");
    assert_reported("variables", "[]");
}

static void a_final_softmax_is_not_rounded_in_training(void **state)
{
    (void)state;
    rewrite("", INPUT("x") LAYER("c", "x") OP1("y", "Softmax", "c/BiasAdd"));
    assert_not_quantized("y");
    assert_reported("summary.fully_quantized", "true");
}

static void a_float_value_gets_a_range_where_a_layer_needs_one(void **state)
{
    (void)state;
    rewrite("", INPUT("x") OP1("sin", "Sin", "x") OP1("pool", "MaxPool", "sin") CONV("c", "pool"));
    assert_quantized("sin");
    assert_not_quantized("pool");
    assert_string_equal(each_of("skipped", "node"), "sin");
}

static void a_quantizer_that_is_there_is_not_repeated(void **state)
{
    (void)state;
    rewrite("", INPUT("x") LAYER("c", "x") NODE("q", "FakeQuantWithMinMaxArgs", IN("c/BiasAdd")));
    assert_string_equal(each_of("quantizers", "role"), "weights");
    assert_reported("summary.quantizers", "2");
}

static void a_reader_that_bypasses_such_a_quantizer_gets_one(void **state)
{
    (void)state;
    rewrite("", INPUT("x") LAYER("c", "x") NODE("q", "FakeQuantWithMinMaxArgs", IN("c/BiasAdd")) CONV("d", "c/BiasAdd"));
    assert_quantized("c/BiasAdd");
}
/* clang-format on */

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULES_TEST(an_add_before_an_identity_is_quantized),
        RULES_TEST(an_add_before_a_relu_or_relu6_is_not),
        RULES_TEST(the_relu_that_an_add_takes_in_has_the_range),
        RULES_TEST(an_identity_keeps_a_relu_from_fusing_into_an_add),
        RULES_TEST(an_add_with_a_second_reader_is_quantized_before_its_relu),
        RULES_TEST(a_leaky_relu_does_not_fuse),
        RULES_TEST(a_layer_takes_in_its_bias_and_relu),
        RULES_TEST(sigmoid_and_tanh_have_fixed_ranges),
        RULES_TEST(a_final_softmax_is_not_rounded_in_training),
        RULES_TEST(a_float_value_gets_a_range_where_a_layer_needs_one),
        RULES_TEST(a_quantizer_that_is_there_is_not_repeated),
        RULES_TEST(a_reader_that_bypasses_such_a_quantizer_gets_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
