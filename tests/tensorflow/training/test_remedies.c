/* Results that are not what the caller wanted say so, and their remedies do what they say. */
#include "tests/support/c/rules.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#define SHAPED(name, dims) STORED(name, "Placeholder", dims)
#define NUMBER(name, dims, value) NODE(name, "Const", TYPE("dtype", "DT_FLOAT") \
    "attr { key: 'value' value { tensor { dtype: DT_FLOAT tensor_shape { " dims "} float_val: " #value " } } }")
#define FROZEN_LAYER(name, x) NUMBER(name "/w", DIM(64) DIM(64), 0.5) OP2(name, "MatMul", x, name "/w")
#define NORM(scope) VARIABLE(scope "/p", DIM(4)) \
    NODE(scope "/bn", "FusedBatchNorm", IN(scope "/Conv2D") IN(scope "/p/read") IN(scope "/p/read") \
         IN(scope "/p/read") IN(scope "/p/read") TYPE("T", "DT_FLOAT") "attr { key: 'is_training' value { b: false } }")

static const char keras_names[] =
    INPUT("x") LAYER("net/stem_1", "x") LAYER("net/pw1_1", "net/stem_1/BiasAdd")
    KERNEL("pw0") OP2("net/pw0_1/Conv2D", "Conv2D", "net/pw1_1/BiasAdd", "pw0/read");
/* clang-format on */

/* Rewrites again, with the options of the remedy at this path on top of the first ones. */
static void follow_remedy(const char *path, const char *options, const char *graph)
{
    char text[256];
    snprintf(text, sizeof text, "%s.options", path);
    json_t *settings = json_loads(reported(text), 0, NULL), *value;
    assert_true(json_object_size(settings) > 0);
    const char *name;
    int used = snprintf(text, sizeof text, "%s", options);
    json_object_foreach (settings, name, value)
        used += snprintf(text + used, sizeof text - (size_t)used, "%s%s=%s", used ? "&" : "", name,
                         json_string_value(value));
    json_decref(settings);
    rewrite(text, graph);
}

static void assert_whole(void)
{
    assert_reported("summary.fully_quantized", "true");
    assert_string_equal(each_of("warnings", "code"), "");
}

/* Patterns */

static void the_name_of_a_layer_stands_for_its_nodes(void **state)
{
    (void)state;
    rewrite("mode=eval&exclude=pw0&precision=stem:float", keras_names);
    assert_string_equal(each_of("matches", "layer"), "net/pw1_1/Conv2D");
    rewrite("mode=eval&scope=stem", keras_names);
    assert_string_equal(each_of("matches", "layer"), "net/stem_1/Conv2D");
    assert_string_equal(each_of("warnings", "code"), "");
}

static void a_layer_is_not_taken_for_its_numbered_namesake(void **state)
{
    (void)state;
    /* The layers "conv" and "conv_1", as Keras 2 and Keras 3 export them. */
    static const char keras_2[] =
        INPUT("x") CONV("net/conv", "x") CONV("net/conv_1", "net/conv/Conv2D");
    static const char keras_3[] =
        INPUT("x") CONV("net/conv_1", "x") CONV("net/conv_1_2", "net/conv_1/Conv2D");
    static const char *const cases[][3] = {
        { keras_2, "mode=eval&exclude=conv", "net/conv_1/Conv2D" },
        { keras_2, "mode=eval&exclude=conv_1", "net/conv/Conv2D" },
        { keras_3, "mode=eval&exclude=conv", "net/conv_1_2/Conv2D" },
        { keras_3, "mode=eval&exclude=conv_1", "net/conv_1/Conv2D" },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        rewrite(cases[i][1], cases[i][0]);
        assert_string_equal(each_of("matches", "layer"), cases[i][2]);
    }
}

static void a_glob_that_matches_nothing_names_the_nearest_that_does(void **state)
{
    (void)state;
    const char *options = "mode=eval&exclude=*/stem_1/*, qw0";
    rewrite(options, keras_names);
    assert_string_equal(each_of("warnings", "code"), "unmatched_pattern");
    assert_reported("warnings.0.remedy.options.exclude", "*/stem_1/*, */pw0_1/*");
    follow_remedy("warnings.0.remedy", options, keras_names);
    assert_string_equal(each_of("warnings", "code"), "");
    assert_string_equal(each_of("matches", "layer"), "net/pw1_1/Conv2D");
}

static void a_scope_that_matches_nothing_names_the_nearest_that_does(void **state)
{
    (void)state;
    rewrite("mode=eval&scope=stme", keras_names);
    assert_reported("warnings.0.remedy.options.scope", "net/stem_1");
    follow_remedy("warnings.0.remedy", "mode=eval&scope=stme", keras_names);
    assert_string_equal(each_of("matches", "layer"), "net/stem_1/Conv2D");
}

static void a_precision_that_matches_nothing_keeps_its_format(void **state)
{
    (void)state;
    rewrite("mode=eval&precision=qw1:float", keras_names);
    assert_reported("warnings.0.remedy.options.precision", "*/pw1_1/*:float");
    follow_remedy("warnings.0.remedy", "mode=eval", keras_names);
    assert_skipped("net/pw1_1/Conv2D", "excluded");
}

static void an_idle_exclude_changes_no_fold_of_contrib(void **state)
{
    (void)state;
    const char *graph = INPUT("x") CONV("a", "x") NORM("a") CONV("b", "a/bn") NORM("b");
    rewrite("mode=eval&rules=contrib&scope=a&exclude=nothing", graph);
    assert_reported("summary.batch_norms_folded", "2");
    assert_reported("warnings.0.code", "unmatched_pattern");
}

/* Skips */

static void a_float_front_end_is_cut_off_by_its_remedy(void **state)
{
    (void)state;
    /* clang-format off */
    const char *graph =
        INPUT("wav") INPUT("other") NODE("decoded", "DecodeWav", IN("wav"))
        NODE("Mfcc", "Mfcc", IN("decoded") IN("decoded:1")) OP1("abs", "Abs", "Mfcc")
        LAYER("a", "abs") OP2("y", "Add", "a/BiasAdd", "other");
    /* clang-format on */
    rewrite("mode=eval", graph);
    assert_string_equal(each_of("skipped", "node"), "decoded Mfcc abs");
    assert_reported("skipped.0.remedy.options.inputs", "Mfcc,other");
    assert_reported("skipped.2.remedy.options.inputs", "Mfcc,other");
    follow_remedy("skipped.0.remedy", "mode=eval", graph);
    assert_whole();
}

static void a_float_tail_is_cut_off_by_the_remedy_of_a_strict_refusal(void **state)
{
    (void)state;
    const char *graph = INPUT("x") LAYER("a", "x") LAYER("b", "x") OP1("erf", "Erf", "a/BiasAdd")
        OP1("y", "Abs", "erf");
    assert_int_equal(try_rewrite("mode=eval&strict=true", graph), QP_ERR_NOT_FULLY_QUANTIZED);
    assert_reported("remedy.options.outputs", "b/BiasAdd,a/BiasAdd");
    follow_remedy("remedy", "mode=eval&strict=true", graph);
    assert_whole();
    assert_reported("summary.layers_quantized", "2");
}

static void a_float_op_that_no_cut_removes_has_only_advice(void **state)
{
    (void)state;
    /* clang-format off */
    const char *graphs[] = {
        INPUT("x") LAYER("a", "x") OP1("erf", "Erf", "a/BiasAdd") LAYER("b", "erf"),
        /* The model would still need x, for its shape. */
        INPUT("x") OP1("erf", "Erf", "x") LAYER("a", "erf") OP1("size", "Shape", "x")
        OP2("y", "Reshape", "a/BiasAdd", "size"),
    };
    /* clang-format on */
    for (size_t i = 0; i < 2; i++) {
        rewrite("mode=eval", graphs[i]);
        assert_mentions(reported("skipped.0.remedy"), "Replace the op");
        assert_null(strstr(reported("skipped.0.remedy"), "options"));
    }
}

static void what_the_options_left_out_is_taken_in_by_its_remedy(void **state)
{
    (void)state;
    const char *options = "mode=eval&scope=net&exclude=*/stem_1/*";
    rewrite(options, keras_names);
    follow_remedy("skipped.0.remedy", options, keras_names);
    assert_whole();
}

static void a_miss_of_contrib_is_mended_by_its_remedy(void **state)
{
    (void)state;
    const char *graph = INPUT("x") CONV("a", "x");
    rewrite("mode=eval&rules=contrib", graph);
    assert_skipped("a/Conv2D", "missed_by_contrib");
    follow_remedy("skipped.0.remedy", "mode=eval&rules=contrib", graph);
    assert_whole();
}

/* Warnings and refusals */

static void other_widths_are_mended_by_their_remedy(void **state)
{
    (void)state;
    const char *options = "mode=eval&activation_bits=16&precision=*/stem_1/*:w4a8";
    rewrite(options, keras_names);
    follow_remedy("warnings.0.remedy", options, keras_names);
    assert_whole();
}

static void a_frozen_model_with_no_mode_gets_a_hint(void **state)
{
    (void)state;
    const char *graph = INPUT("x") FROZEN_LAYER("y", "x");
    rewrite("", graph);
    assert_string_equal(each_of("warnings", "code"), "frozen_model");
    follow_remedy("warnings.0.remedy", "", graph);
    assert_reported("mode", "weights");
    rewrite("mode=training", graph);
    assert_whole();
    rewrite("", keras_names);
    assert_whole();
}

static void a_result_with_no_layer_is_no_quiet_success(void **state)
{
    (void)state;
    const char *modes[] = { "", "mode=eval", "mode=qdq-training", "mode=observe", "mode=weights" };
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        rewrite(modes[i], INPUT("x") OP1("y", "Tanh", "x"));
        assert_string_equal(each_of("warnings", "code"), "no_layers");
        assert_mentions(reported("warnings.0.remedy.text"), "outputs");
    }
}

static void a_misspelt_tensor_is_mended_by_its_remedy(void **state)
{
    (void)state;
    const char *options = "outputs=net/stem_1/BiasAdd,net/pw1_1/BaisAdd";
    assert_int_equal(try_rewrite(options, keras_names), QP_ERR_UNKNOWN_TENSOR);
    follow_remedy("remedy", options, keras_names);
    assert_reported("outputs.1", "net/pw1_1/BiasAdd");

    assert_int_equal(try_rewrite("outputs=logits", keras_names), QP_ERR_UNKNOWN_TENSOR);
    assert_mentions(reported("remedy.text"), "without inputs and outputs");
}

static void a_graph_that_trains_is_taken_by_its_remedy(void **state)
{
    (void)state;
    const char *graph =
        INPUT("x") LAYER("a", "x") OP3("step", "ApplyGradientDescent", "a/w", "x", "x");
    assert_int_equal(try_rewrite("", graph), QP_ERR_TRAINING_OPS_FOUND);
    follow_remedy("remedy", "", graph);
    assert_reported("summary.layers_quantized", "1");
}

static void missing_ranges_lead_to_observe_which_promises_nothing(void **state)
{
    (void)state;
    const char *graph = INPUT("x") FROZEN_LAYER("y", "x");
    assert_int_equal(try_rewrite("mode=convert", graph), QP_ERR_MISSING_RANGES);
    follow_remedy("remedy", "mode=convert", graph);
    assert_reported("mode", "observe");
    assert_reported("summary.float_ops", "0");
    assert_reported("summary.fully_quantized", "false");
}

/* Open sizes */

/* clang-format off */
#define BIAS_AFTER_RESHAPE(dims) \
    SHAPED("x", dims) CONV("a", "x") OP1("size", "Shape", "x") OP2("r", "Reshape", "a/Conv2D", "size") \
    VARIABLE("b", DIM(4)) OP2("y", "BiasAdd", "r", "b/read")
/* clang-format on */

static void the_batch_is_fixed_only_where_the_converter_needs_it(void **state)
{
    (void)state;
    rewrite("mode=eval", SHAPED("x", DIM(-1) DIM(2) DIM(2) DIM(4)) LAYER("a", "x"));
    assert_reported("converter.input_shapes.x", "[null,2,2,4]");
    rewrite("mode=eval", BIAS_AFTER_RESHAPE(DIM(-1) DIM(2) DIM(2) DIM(4)));
    assert_reported("converter.input_shapes.x", "[1,2,2,4]");
    assert_whole();
}

static void other_open_sizes_void_the_promise_of_an_eval_graph(void **state)
{
    (void)state;
    const char *graph = BIAS_AFTER_RESHAPE(DIM(-1) DIM(-1) DIM(2) DIM(4));
    rewrite("mode=eval", graph);
    assert_reported("summary.fully_quantized", "false");
    assert_mentions(reported("warnings.0.remedy.text"), "inputs=");
    rewrite("mode=eval&inputs=x@1x5x2x4", graph);
    assert_whole();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULES_TEST(the_name_of_a_layer_stands_for_its_nodes),
        RULES_TEST(a_layer_is_not_taken_for_its_numbered_namesake),
        RULES_TEST(a_glob_that_matches_nothing_names_the_nearest_that_does),
        RULES_TEST(a_scope_that_matches_nothing_names_the_nearest_that_does),
        RULES_TEST(a_precision_that_matches_nothing_keeps_its_format),
        RULES_TEST(an_idle_exclude_changes_no_fold_of_contrib),
        RULES_TEST(a_float_front_end_is_cut_off_by_its_remedy),
        RULES_TEST(a_float_tail_is_cut_off_by_the_remedy_of_a_strict_refusal),
        RULES_TEST(a_float_op_that_no_cut_removes_has_only_advice),
        RULES_TEST(what_the_options_left_out_is_taken_in_by_its_remedy),
        RULES_TEST(a_miss_of_contrib_is_mended_by_its_remedy),
        RULES_TEST(other_widths_are_mended_by_their_remedy),
        RULES_TEST(a_frozen_model_with_no_mode_gets_a_hint),
        RULES_TEST(a_result_with_no_layer_is_no_quiet_success),
        RULES_TEST(a_misspelt_tensor_is_mended_by_its_remedy),
        RULES_TEST(a_graph_that_trains_is_taken_by_its_remedy),
        RULES_TEST(missing_ranges_lead_to_observe_which_promises_nothing),
        RULES_TEST(the_batch_is_fixed_only_where_the_converter_needs_it),
        RULES_TEST(other_open_sizes_void_the_promise_of_an_eval_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
