/* The modes observe, convert and weights, on small frozen graphs. */
#include "tests/support/c/frozen.h"

#include <math.h>

#define WEIGHTS NUMBERS("w", DIM(2) DIM(2), "1, -2, 0.5, 4")
#define LAYER(weights) INPUT("x") weights OP("m", "MatMul", "'x', 'w'")
#define MODEL QP_STR(LAYER(WEIGHTS) OP("y", "Relu", "'m'"))
#define RANGES "{\"x\": [-1, 2], \"y\": [0, 8]}"
#define AXIS CONSTANT("axis", "DT_INT32", "", "int_val: 1")

static outcome convert(qp_str ranges)
{
    return try_job(MODEL, "mode=convert", ranges);
}

static void assert_range(outcome result, const char *tensor, float low, float high)
{
    assert_string_equal(result.error.message, "");
    QP_EACH (node, result.graph->nodes) {
        if ((*node)->op != QP_OP_FAKE_QUANT_ARGS ||
            !qp_str_starts((*node)->inputs[0].node->name, qp_str_of(tensor)))
            continue;
        assert_float_equal(qp_attr_float(*node, "min", NAN), low, 1e-6);
        assert_float_equal(qp_attr_float(*node, "max", NAN), high, 1e-6);
        return;
    }
    fail_msg("%s has no quantizer", tensor);
}

static void assert_observed(qp_str model, const char *names)
{
    qp_str strings = value_named(run_job(model, "mode=observe").graph, "quantd/names").data;
    qp_str list = QP_STR("");
    for (qp_field name; qp_wire_next(&strings, &name);)
        list = qp_concat(ctx, list, qp_str_of(list.size ? " " : ""), name.bytes);
    assert_string_equal(list.data, names);
}

/* Observing */

static void a_fused_layer_is_observed_once(void **state)
{
    (void)state;
    assert_observed(MODEL, "x y");
}

static void a_concat_is_observed_only_when_its_inputs_are(void **state)
{
    (void)state;
    assert_observed(QP_STR(LAYER(WEIGHTS) AXIS OP("join", "ConcatV2", "'m', 'm', 'axis'")),
                    "x m join");
    assert_observed(QP_STR(LAYER(WEIGHTS) AXIS OP("e", "Erf", "'m'")
                               OP("join", "ConcatV2", "'e', 'e', 'axis'")),
                    "x m");
}

static void a_converted_concat_of_inputs_needs_no_more_ranges(void **state)
{
    (void)state;
    qp_str model = QP_STR(INPUT("a") INPUT("b") AXIS OP("join", "ConcatV2", "'a', 'b', 'axis'"));
    outcome once =
        try_job(model, "mode=convert", QP_STR("{\"a\": [-1, 0], \"b\": [0, 2], \"join\": [0, 1]}"));
    assert_range(once, "join", -1, 2);
    assert_bytes(run_job(once.model, "mode=convert strict=true").model, once.model);
}

static void an_observed_graph_converts_like_its_model(void **state)
{
    (void)state;
    qp_str observed = run_job(MODEL, "mode=observe").model;
    assert_bytes(try_job(observed, "mode=convert", QP_STR(RANGES)).model,
                 convert(QP_STR(RANGES)).model);
}

/* Ranges */

static void a_range_is_widened_to_hold_zero(void **state)
{
    (void)state;
    outcome result = convert(QP_STR("{\"x\": [-3, -1], \"y\": [2, 8]}"));
    assert_range(result, "x", -3, 0);
    assert_range(result, "y", 0, 8);
    assert_reported(result, "\"x\": [127.0, 85.0]");
}

static void a_symmetric_range_keeps_zero_in_the_middle(void **state)
{
    (void)state;
    assert_range(try_job(MODEL, "mode=convert symmetric=true", QP_STR(RANGES)), "x",
                 -2 * 128 / 127.0f, 2);
}

static void a_dead_tensor_gets_a_width_and_a_warning(void **state)
{
    (void)state;
    outcome result = convert(QP_STR("{\"x\": [-1, 2], \"y\": [0, 0]}"));
    assert_range(result, "y", 0, 1e-3f);
    assert_reported(result, "dead_tensors");
}

static qp_str utf16_of(const char *text, bool is_big_endian)
{
    qp_buffer out = { 0 };
    qp_buffer_add(ctx, &out, is_big_endian ? QP_STR("\xfe\xff") : QP_STR("\xff\xfe"));
    for (; *text; text++) {
        char unit[] = { '\0', *text, '\0' };
        qp_buffer_add(ctx, &out, (qp_str){ unit + !is_big_endian, 2 });
    }
    return qp_buffer_str(&out);
}

static void ranges_are_read_however_they_were_saved(void **state)
{
    (void)state;
    const qp_str files[] = {
        QP_STR("\xef\xbb\xbf" RANGES),
        QP_STR("{\r\n\t\"y\": [0.0, 8e0],\r\n\t\"x\": [-1.0, 2.0]\r\n}\r\n"),
        QP_STR("# observed\n{\"x\": [-1, 2], # the \"input\n # NaN\n \"y\": [0, 8]}"),
        QP_STR("{\"x:0\": [-1, 2], \"\\u0079:0\": [0, 8]}"),
        QP_STR("{\n  \"x\": [-1, 2,],\n  \"y\": [0, 8], # last\n}"),
        utf16_of(RANGES "\r\n", false),
        utf16_of(RANGES, true),
    };
    qp_str clean = convert(QP_STR(RANGES)).model;
    for (size_t i = 0; i < QP_LENGTH(files); i++) {
        outcome result = convert(files[i]);
        assert_string_equal(result.error.message, "");
        assert_bytes(result.model, clean);
    }
}

static void a_bad_range_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "[8, 0]", "is reversed" },
        { "[0, NaN]", "is not two finite numbers" },
        { "[-Infinity, 1]", "is not two finite numbers" },
        { "[0, 1e999]", "is not two finite numbers" },
        { "[null, 1]", "is not two finite numbers" },
        { "[Infinity, -Infinity]", "is empty" },
        { "[0, 1e39]", "is too wide" },
        { "[0, 1, 2]", "is not a pair" },
        { "{\"min\": 0, \"max\": 1}", "is not a pair" },
        { "[0, 1], \"y:0\": [0, 2]", "is given twice" },
    };
    for (size_t i = 0; i < QP_LENGTH(cases); i++)
        assert_error(convert(qp_format(ctx, "{\"x\": [0, 1], \"y\": %s}", cases[i][0])).error,
                     QP_ERR_INVALID_RANGES, qp_format(ctx, "\"y\" %s", cases[i][1]).data);
}

static void ranges_that_are_not_json_get_a_place(void **state)
{
    (void)state;
    assert_error(convert(QP_STR("# a\n     {\"x\" [0, 1]}")).error, QP_ERR_INVALID_RANGES,
                 "line 2, column 11");
    assert_error(convert(QP_STR("")).error, QP_ERR_INVALID_RANGES, "not JSON");
    assert_error(convert(QP_STR("[[0, 1]]")).error, QP_ERR_INVALID_RANGES, "must be a JSON object");
}

static void missing_and_unknown_ranges_are_named(void **state)
{
    (void)state;
    assert_error(convert((qp_str){ 0 }).error, QP_ERR_MISSING_RANGES, "Missing: \"x\", \"y\"");
    assert_error(convert(QP_STR("{\"x\": [0, 1], \"Y\": [0, 1]}")).error, QP_ERR_MISSING_RANGES,
                 "Missing: \"y\". Not in the model: \"Y\"");
    assert_error(convert(QP_STR("{\"x\": [0, 1], \"y\": [0, 1], \"z\": [0, 1]}")).error,
                 QP_ERR_INVALID_RANGES, "does not have: \"z\"");
    assert_reported(convert(QP_STR("{\"x\": [0, 1], \"y\": [0, 1], \"m\": [0, 1]}")),
                    "unused_ranges");
}

/* Weights */

/* clang-format off */
#define NORMED(variance)                                                                           \
    INPUT("x")                                                                                     \
    NUMBERS("w", DIM(1) DIM(1) DIM(1) DIM(2), "3, -5")                                             \
    OP("conv", "Conv2D", "'x', 'w'")                                                               \
    NUMBERS("gamma", DIM(2), "4, 1")                                                               \
    NUMBERS("beta", DIM(2), "1, 0")                                                                \
    NUMBERS("mean", DIM(2), "2, 8")                                                                \
    NUMBERS("variance", DIM(2), variance)                                                          \
    NODE("y", "FusedBatchNorm", "'conv', 'gamma', 'beta', 'mean', 'variance'",                 \
         FLOATS ATTR("is_training", "b: false") ATTR("epsilon", "f: 1"))
/* clang-format on */

static void a_batch_norm_is_folded_into_the_constants(void **state)
{
    (void)state;
    const qp_graph *graph = run_job(QP_STR(NORMED("3, 15")), "mode=observe").graph;
    const qp_node *sum = qp_skip_identities(qp_output(node_named(graph, "y"))).node;
    qp_value weights, bias;
    assert_true(qp_constant_value(ctx, sum->inputs[0].node->inputs[1].node, &weights));
    assert_true(qp_constant_value(ctx, sum->inputs[1].node, &bias));
    assert_memory_equal(weights.data.data, ((float[]){ 6, -1.25f }), 8);
    assert_memory_equal(bias.data.data, ((float[]){ -3, -2 }), 8);
}

static void broken_weights_are_named_in_every_mode(void **state)
{
    (void)state;
    static const char *const modes[] = { "mode=observe", "mode=convert", "mode=weights" };
    static const char *const cases[][2] = {
        { LAYER(NUMBERS("w", DIM(2) DIM(2), "1, 2, nan, 4")) OP("y", "Relu", "'m'"),
          "\"w\" hold NaN at element 2" },
        { LAYER(NUMBERS("w", DIM(64) DIM(64), "1, -inf, 0")) OP("y", "Relu", "'m'"),
          "\"w\" hold an infinite value at element 1" },
        { LAYER(WEIGHTS) NUMBERS("b", DIM(2), "0, nan") OP("y", "BiasAdd", "'m', 'b'"),
          "\"b\" hold NaN" },
        { NORMED("1, inf"), "\"variance\" hold an infinite value" },
        { NORMED("1, -9"), "\"w\" hold NaN at element 1, once their batch norm" },
    };
    for (size_t mode = 0; mode < QP_LENGTH(modes); mode++)
        for (size_t i = 0; i < QP_LENGTH(cases); i++)
            assert_error(try_job(qp_str_of(cases[i][0]), modes[mode], QP_STR(RANGES)).error,
                         QP_ERR_INVALID_WEIGHTS, cases[i][1]);
}

/* Each element is its column plus one, with the sign of its row's parity. */
static qp_str large_weights(void)
{
    qp_buffer values = { 0 };
    for (int i = 0; i < 32 * 32; i++)
        qp_buffer_add(ctx, &values,
                      qp_format(ctx, "%s%d", i ? "," : "", (i % 32 + 1) * (i / 32 % 2 ? -1 : 1)));
    return qp_format(ctx, NUMBERS("w", DIM(32) DIM(32), "%.*s"), (int)values.count, values.items);
}

static outcome store(const char *readers, const char *options)
{
    return run_job(qp_concat(ctx, QP_STR(INPUT("x")), large_weights(), qp_str_of(readers)),
                   options);
}

static void weights_are_stored_by_output_channel(void **state)
{
    (void)state;
    outcome result = store(OP("y", "MatMul", "'x', 'w'"), "mode=weights");
    assert_node(result.graph, "y", "MatMul", "x w");
    assert_node(result.graph, "w", "Mul", "w/Cast w/scale");
    qp_value codes = value_named(result.graph, "w/int8"),
             steps = value_named(result.graph, "w/scale");
    assert_int_equal(codes.dtype, QP_INT8);
    assert_true(qp_value_at(&codes, 0) == 127 && qp_value_at(&codes, 32) == -127);
    assert_float_equal(qp_value_at(&steps, 9), 10.0 / 127, 1e-5);
    assert_reported(result, "snr_db");
    assert_bytes(run_job(result.model, "mode=weights").model, result.model);
}

static void transposed_weights_have_their_channels_in_rows(void **state)
{
    (void)state;
    outcome result = store(NODE("y", "MatMul", "'x', 'w'", FLOATS ATTR("transpose_b", "b: true")),
                           "mode=weights");
    qp_shape shape = value_named(result.graph, "w/scale").shape;
    assert_true(shape.rank == 2 && shape.dims[0] == 32 && shape.dims[1] == 1);
}

static void options_choose_the_width_and_the_ranges(void **state)
{
    (void)state;
    outcome result =
        store(OP("y", "MatMul", "'x', 'w'"), "mode=weights weight_bits=12 per_channel=false");
    qp_value codes = value_named(result.graph, "w/int16");
    assert_memory_equal(codes.data.data + 30 * sizeof(int16_t), ((int16_t[]){ 1983, 2047, -64 }),
                        6);
    assert_int_equal(value_named(result.graph, "w/scale").shape.rank, 0);
}

static void weights_of_mixed_precision_are_stored(void **state)
{
    (void)state;
    outcome result = store(
        NODE("half", "Cast", "'w'", ATTR("SrcT", "type: DT_FLOAT") ATTR("DstT", "type: DT_HALF"))
            NODE("y", "MatMul", "'x', 'half'", ATTR("T", "type: DT_HALF")),
        "mode=weights");
    assert_node(result.graph, "w", "Mul", "w/Cast w/scale");
    assert_reported(result, "\"layers_quantized\": 1");
}

static void small_and_excluded_weights_stay_float(void **state)
{
    (void)state;
    outcome small = run_job(MODEL, "mode=weights");
    outcome excluded = store(OP("y", "MatMul", "'x', 'w'"), "mode=weights exclude=y");
    assert_node(small.graph, "w", "Const", "");
    assert_reported(small, "too_small");
    assert_node(excluded.graph, "w", "Const", "");
    assert_reported(excluded, "\"excluded\"");
}

static void a_constant_that_is_no_weight_stays_exact(void **state)
{
    (void)state;
    assert_node(store(OP("y", "Add", "'x', 'w'"), "mode=weights").graph, "w", "Const", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(a_fused_layer_is_observed_once),
        CODEC_TEST(a_concat_is_observed_only_when_its_inputs_are),
        CODEC_TEST(a_converted_concat_of_inputs_needs_no_more_ranges),
        CODEC_TEST(an_observed_graph_converts_like_its_model),
        CODEC_TEST(a_range_is_widened_to_hold_zero),
        CODEC_TEST(a_symmetric_range_keeps_zero_in_the_middle),
        CODEC_TEST(a_dead_tensor_gets_a_width_and_a_warning),
        CODEC_TEST(ranges_are_read_however_they_were_saved),
        CODEC_TEST(a_bad_range_is_named),
        CODEC_TEST(ranges_that_are_not_json_get_a_place),
        CODEC_TEST(missing_and_unknown_ranges_are_named),
        CODEC_TEST(a_batch_norm_is_folded_into_the_constants),
        CODEC_TEST(broken_weights_are_named_in_every_mode),
        CODEC_TEST(weights_are_stored_by_output_channel),
        CODEC_TEST(transposed_weights_have_their_channels_in_rows),
        CODEC_TEST(options_choose_the_width_and_the_ranges),
        CODEC_TEST(weights_of_mixed_precision_are_stored),
        CODEC_TEST(small_and_excluded_weights_stay_float),
        CODEC_TEST(a_constant_that_is_no_weight_stays_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
