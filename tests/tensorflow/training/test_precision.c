/* The options precision and target, in training and eval. */
#include "tests/support/c/rules.h"

/* clang-format off */
static const char chain[] = INPUT("x") LAYER("a", "x") OP1("relu", "Relu", "a/BiasAdd")
    LAYER("b", "relu") LAYER("c", "b/BiasAdd");
static const char tokens[] = INPUT("x") INPUT("words") INTEGER("axis", 0) OP1("flat", "Squeeze", "words")
    NODE("index", "Cast", IN("flat") TYPE("SrcT", "DT_FLOAT") TYPE("DstT", "DT_INT32"))
    KERNEL("table") NODE("rows", "GatherV2", IN("table/read") IN("index") IN("axis") TYPE("Tparams", "DT_FLOAT"))
    OP2("sum", "Add", "rows", "x");
static const char curved[] = INPUT("x") VARIABLE("w", DIM(4) DIM(3)) OP2("dense", "MatMul", "x", "w/read")
    OP1("elu", "Elu", "dense") OP2("sum", "Add", "elu", "dense") OP1("last", "Elu", "sum") OP1("y", "Identity", "last");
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

static void for_tflite_inputs_learn_a_range(void **state)
{
    (void)state;
    rewrite("", chain);
    assert_not_quantized("x");
    rewrite("mode=eval&target=tflite", chain);
    assert_string_equal(quantizer_on("x"), "x/input_quant/FakeQuantWithMinMaxVars");
    assert_reported("variables.0.name", "x/input_quant/min");
    assert_int_equal(try_rewrite("rules=contrib&target=tflite", chain), QP_ERR_INVALID_OPTION);
}

static void an_input_of_indices_keeps_its_values(void **state)
{
    (void)state;
    rewrite("target=tflite", tokens);
    assert_quantized("x");
    assert_not_quantized("words");
}

static void for_tflite_every_value_after_a_float_op_has_a_range(void **state)
{
    (void)state;
    rewrite("mode=eval", curved);
    assert_string_equal(each_of("quantizers", "tensor"), "w/read dense");
    rewrite("mode=eval&target=tflite", curved);
    assert_string_equal(each_of("quantizers", "tensor"), "x w/read dense elu sum last");
}

static void for_tflite_a_matrix_has_a_range_for_each_column_and_may_have_4_bits(void **state)
{
    (void)state;
    rewrite("target=tflite&weight_bits=4&outputs=dense", curved);
    assert_string_equal(field_of("quantizers", "role", "weights", "per_channel"), "true");
    assert_reported("summary.fully_quantized", "true");
    rewrite("target=tflite&weight_bits=12&outputs=dense", curved);
    assert_string_equal(each_of("warnings", "code"), "not_convertible");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULES_TEST(the_last_glob_that_matches_a_node_of_a_layer_sets_its_widths),
        RULES_TEST(an_int8_layer_rounds_a_16_bit_operand_again),
        RULES_TEST(a_float_layer_is_excluded),
        RULES_TEST(for_tflite_inputs_learn_a_range),
        RULES_TEST(for_tflite_every_value_after_a_float_op_has_a_range),
        RULES_TEST(for_tflite_a_matrix_has_a_range_for_each_column_and_may_have_4_bits),
        RULES_TEST(an_input_of_indices_keeps_its_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
