/* What is refused, where a model is taken to end, and what the options leave out. */
#include "tests/support/c/rules.h"

#include <string.h>

/* clang-format off */
#define MODEL INPUT("x") LAYER("c", "x")
#define TWO_LAYERS MODEL LAYER("d", "c/BiasAdd")

static void assert_trains(const char *graph, const char *nodes)
{
    static const char *const options[] = { "mode=training", "mode=eval", "rules=contrib" };
    for (int i = 0; i < 3; i++) {
        assert_int_equal(try_rewrite(options[i], graph), QP_ERR_TRAINING_OPS_FOUND);
        assert_memory_equal(reported("detail"), "Training op found in graph", 26);
        assert_string_equal(each_of("nodes", "name"), nodes);
    }
}

static void every_family_of_optimizer_is_refused_with_its_nodes(void **state)
{
    (void)state;
    assert_trains(MODEL OP1("a", "ApplyAdadelta", "c/w") OP1("b", "ResourceApplyAdam", "c/w")
                  OP1("s", "ResourceSparseApplyFtrl", "c/w"), "a b s");
    assert_reported("nodes.0.op", "ApplyAdadelta");
}

static void gradients_alone_are_refused(void **state)
{
    (void)state;
    assert_trains(MODEL OP1("g", "ReluGrad", "x"), "g");
    assert_trains(MODEL OP1("g", "Conv2DBackpropFilter", "x"), "g");
    assert_trains(MODEL OP2("train/gradients_1/m", "Mul", "x", "x"), "train/gradients_1/m");
}

static void an_optimizer_in_a_function_is_refused(void **state)
{
    (void)state;
    assert_int_equal(try_rewrite("", MODEL "library { function { signature { name: 'step' } "
                                           "node_def { name: 'update' op: 'ResourceApplyAdam' } } }"),
                     QP_ERR_TRAINING_OPS_FOUND);
    assert_mentions(reported("nodes.0.name"), "update");
}

static void what_only_sounds_like_training_is_not_refused(void **state)
{
    (void)state;
    rewrite("", MODEL OP1("image_gradients/Apply", "StopGradient", "c/BiasAdd") INTEGER("size", 1)
                OP3("up", "Conv2DBackpropInput", "size", "c/w/read", "image_gradients/Apply"));
    assert_reported("summary.layers_quantized", "2");
}

static void a_missing_input_and_a_cycle_are_named(void **state)
{
    (void)state;
    assert_int_equal(try_rewrite("", OP1("y", "Relu", "lost")), QP_ERR_INVALID_GRAPH);
    assert_mentions(reported("detail"), "lost");
    assert_int_equal(try_rewrite("", OP1("a", "Relu", "b") OP1("b", "Relu", "a")), QP_ERR_INVALID_GRAPH);
    assert_string_equal(each_of("nodes", "name"), "b a");
}

static void an_unknown_output_gets_the_nearest_name(void **state)
{
    (void)state;
    assert_int_equal(try_rewrite("outputs=c/BiasAd", MODEL), QP_ERR_UNKNOWN_TENSOR);
    assert_mentions(reported("detail"), "\"c/BiasAdd\"");
    assert_int_equal(try_rewrite("outputs=c/BiasAdd:1", MODEL), QP_ERR_UNKNOWN_TENSOR);
}

static void strict_refuses_a_float_op_and_gives_the_report(void **state)
{
    (void)state;
    assert_int_equal(try_rewrite("strict=true", MODEL OP1("y", "Sin", "c/BiasAdd")), QP_ERR_NOT_FULLY_QUANTIZED);
    assert_reported("nodes.0.name", "y");
    assert_reported("report.summary.float_ops", "1");
    rewrite("strict=true", MODEL);
}

static void an_excluded_layer_stays_float_and_the_next_one_gets_a_range(void **state)
{
    (void)state;
    rewrite("exclude=nothing,c/*", TWO_LAYERS);
    assert_skipped("c/Conv2D", "excluded");
    assert_string_equal(each_of("matches", "layer"), "d/Conv2D");
    assert_string_equal(quantizer_on("c/BiasAdd"), "d/Conv2D/input_quant/FakeQuantWithMinMaxVars");
}

static void a_scope_is_a_whole_part_of_a_name(void **state)
{
    (void)state;
    rewrite("scope=c", MODEL LAYER("cc", "c/BiasAdd"));
    assert_string_equal(each_of("matches", "layer"), "c/Conv2D");
}

static void an_inner_input_leaves_out_what_comes_before(void **state)
{
    (void)state;
    rewrite("inputs=c/BiasAdd", TWO_LAYERS);
    assert_string_equal(each_of("matches", "layer"), "d/Conv2D");
    assert_skipped("c/Conv2D", "off_path");
}

static void a_layer_of_another_type_is_skipped(void **state)
{
    (void)state;
    rewrite("", INPUT("x") KERNEL("w") NODE("y", "Conv2D", IN("x") IN("w/read") TYPE("T", "DT_HALF")));
    assert_skipped("y", "unsupported_type");
}

static void other_widths_are_no_promise_of_int8(void **state)
{
    (void)state;
    rewrite("weight_bits=4", MODEL);
    assert_reported("summary.fully_quantized", "false");
    assert_string_equal(each_of("warnings", "code"), "not_convertible");
}

static void contrib_warns_of_its_quirks(void **state)
{
    (void)state;
    rewrite("rules=contrib", INPUT("x") LAYER("clone_0/c", "x"));
    assert_string_equal(each_of("warnings", "code"), "unread_quantizer tower_variables asymmetric_weights");
}

static void what_meets_the_labels_is_the_output(void **state)
{
    (void)state;
    rewrite("", MODEL OP1("scaled", "Abs", "c/BiasAdd") INPUT("labels") INTEGER("axis", 0)
                OP2("error", "SquaredDifference", "scaled", "labels") OP2("loss", "Mean", "error", "axis"));
    assert_reported("outputs", "[\"scaled\"]");
    assert_not_quantized("error");
}

static void a_check_that_only_control_edges_read_is_no_output(void **state)
{
    (void)state;
    rewrite("", MODEL OP1("y", "Identity", "c/BiasAdd") OP2("test", "Less", "c/BiasAdd", "x")
                NODE("ok", "Identity", IN("test") TYPE("T", "DT_BOOL")) NODE("after", "NoOp", IN("^ok")));
    assert_reported("outputs", "[\"y\"]");
}
/* clang-format on */

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULES_TEST(every_family_of_optimizer_is_refused_with_its_nodes),
        RULES_TEST(gradients_alone_are_refused),
        RULES_TEST(an_optimizer_in_a_function_is_refused),
        RULES_TEST(what_only_sounds_like_training_is_not_refused),
        RULES_TEST(a_missing_input_and_a_cycle_are_named),
        RULES_TEST(an_unknown_output_gets_the_nearest_name),
        RULES_TEST(strict_refuses_a_float_op_and_gives_the_report),
        RULES_TEST(an_excluded_layer_stays_float_and_the_next_one_gets_a_range),
        RULES_TEST(a_scope_is_a_whole_part_of_a_name),
        RULES_TEST(an_inner_input_leaves_out_what_comes_before),
        RULES_TEST(a_layer_of_another_type_is_skipped),
        RULES_TEST(other_widths_are_no_promise_of_int8),
        RULES_TEST(contrib_warns_of_its_quirks),
        RULES_TEST(what_meets_the_labels_is_the_output),
        RULES_TEST(a_check_that_only_control_edges_read_is_no_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
