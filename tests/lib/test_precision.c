/* The options precision and quantize_inputs, in training and eval. */
#include "tests/lib/rules_support.h"

/* clang-format off */
static const char chain[] = INPUT("x") LAYER("a", "x") OP1("relu", "Relu", "a/BiasAdd")
    LAYER("b", "relu") LAYER("c", "b/BiasAdd");
static const char tokens[] = INPUT("x") INPUT("words") INTEGER("axis", 0) OP1("flat", "Squeeze", "words")
    NODE("index", "Cast", IN("flat") TYPE("SrcT", "DT_FLOAT") TYPE("DstT", "DT_INT32"))
    KERNEL("table") NODE("rows", "GatherV2", IN("table/read") IN("index") IN("axis") TYPE("Tparams", "DT_FLOAT"))
    OP2("sum", "Add", "rows", "x");
/* clang-format on */

static void the_last_glob_that_matches_a_node_of_a_layer_sets_its_widths(void **state)
{
    (void)state;
    rewrite("precision=*:w4a8,relu:w8a8,c/BiasAdd:w8a16,c/Conv2D:w4a8", chain);
    assert_string_equal(each_of("quantizers", "tensor"),
                        "a/w/read relu b/w/read b/BiasAdd c/w/read c/BiasAdd");
    assert_string_equal(each_of("quantizers", "bits"), "8 8 4 8 4 8");
}

static void an_int8_layer_rounds_a_16_bit_operand_again(void **state)
{
    (void)state;
    static const char *const options[] = { "precision=b/*:w8a16", "mode=eval&precision=b/*:w8a16" };
    for (size_t i = 0; i < 2; i++) {
        rewrite(options[i], chain);
        assert_string_equal(each_of("quantizers", "tensor"),
                            "a/w/read relu b/w/read b/BiasAdd b/BiasAdd c/w/read c/BiasAdd");
        assert_string_equal(each_of("quantizers", "bits"), "8 8 8 16 8 8 8");
    }
}

static void a_float_layer_is_excluded(void **state)
{
    (void)state;
    rewrite("precision=b/*:float", chain);
    assert_skipped("b/Conv2D", "excluded");
    assert_not_quantized("b/w/read");
    assert_reported("summary.layers_quantized", "2");
    assert_int_equal(try_rewrite("precision=b/*:float&strict=true", chain),
                     QP_ERR_NOT_FULLY_QUANTIZED);
}

static void inputs_learn_a_range_on_request(void **state)
{
    (void)state;
    rewrite("", chain);
    assert_not_quantized("x");
    rewrite("mode=eval&quantize_inputs=true", chain);
    assert_string_equal(quantizer_on("x"), "x/input_quant/FakeQuantWithMinMaxVars");
    assert_reported("variables.0.name", "x/input_quant/min");
    assert_int_equal(try_rewrite("rules=contrib&quantize_inputs=true", chain),
                     QP_ERR_INVALID_OPTION);
}

static void an_input_of_indices_keeps_its_values(void **state)
{
    (void)state;
    rewrite("quantize_inputs=true", tokens);
    assert_quantized("x");
    assert_not_quantized("words");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULES_TEST(the_last_glob_that_matches_a_node_of_a_layer_sets_its_widths),
        RULES_TEST(an_int8_layer_rounds_a_16_bit_operand_again),
        RULES_TEST(a_float_layer_is_excluded),
        RULES_TEST(inputs_learn_a_range_on_request),
        RULES_TEST(an_input_of_indices_keeps_its_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
