/* Inlining, learning phases, freezing and constant folding. */
#include "lib/tensorflow/graph/index.h"
#include "lib/tensorflow/prepare/freeze/fold_constants.h"
#include "lib/tensorflow/prepare/freeze/freeze.h"
#include "lib/tensorflow/prepare/freeze/moving_statistics.h"
#include "lib/tensorflow/prepare/freeze/remove_augmentation.h"
#include "lib/tensorflow/prepare/inline/flatten.h"
#include "tests/support/c/frozen.h"

#define FUNC(key, name) ATTR(key, "func { name: '" name "' }")
#define CALL(name, function, inputs) NODE(name, "PartitionedCall", inputs, FUNC("f", function))
#define STEP(name, op, inputs, attrs)                                                              \
    " node_def { name: '" name "' op: '" op "' input: [" inputs "]" attrs " }"
#define FUNCTION(name, steps, result)                                                              \
    "function { signature { name: '" name "' input_arg { name: 'a' type: DT_FLOAT } "              \
    "output_arg { name: 'r' type: DT_FLOAT } }" steps " ret { key: 'r' value: '" result "' } }\n"
#define UNARY(name, op) FUNCTION(name, STEP("n", op, "'a'", FLOATS), "n:y:0")
#define LIBRARY(functions) "library { " functions " }"
#define FLAG(name) NODE(name, "Placeholder", "", ATTR("dtype", "type: DT_BOOL"))
#define VARIABLE(name) NODE(name, "VariableV2", "", ATTR("dtype", "type: DT_FLOAT"))

static qp_graph *flattened(const char *text, bool training)
{
    qp_graph *graph = read_bytes(qp_str_of(text)).graph;
    qp_index_release(ctx, qp_index_build(ctx, graph));
    qp_prepare_flatten(ctx, graph, training ? QP_PHASE_TRAINING : QP_PHASE_EVAL);
    return graph;
}

static qp_error refusal(qp_str model, const char *options)
{
    return try_job(model, options, (qp_str){ 0 }).error;
}

/* Calls */

static void each_call_gets_a_body_and_keeps_its_name(void **state)
{
    (void)state;
    qp_graph *graph = flattened(INPUT("x") CALL("first", "__inference_block_12", "'x'")
                                    CALL("second", "__inference_block_12", "'first'")
                                        LIBRARY(UNARY("__inference_block_12", "Tanh")),
                                false);
    assert_node(graph, "block/n", "Tanh", "x");
    assert_node(graph, "first", "Identity", "block/n");
    assert_node(graph, "block_1/n", "Tanh", "first");
    assert_node(graph, "second", "Identity", "block_1/n");
    assert_true(graph->functions.items[0]->removed);
}

static void a_named_result_becomes_its_port(void **state)
{
    (void)state;
    qp_graph *graph = flattened(INPUT("x") CALL("y", "f", "'x'")
                                    LIBRARY(FUNCTION("f", STEP("n", "Qr", "'a'", FLOATS), "n:r:0")),
                                false);
    assert_node(graph, "y", "Identity", "f/n:1");
}

static void a_call_that_cannot_be_read_stays_with_a_warning(void **state)
{
    (void)state;
    qp_graph *graph =
        flattened(INPUT("x") CALL("y", "f", "'x'")
                      LIBRARY(FUNCTION("f", STEP("n", "Custom", "'a'", ""), "n:second:0")),
                  false);
    assert_node(graph, "y", "PartitionedCall", "x");
    assert_warned("call_not_inlined", "n:second:0");
    assert_false(graph->functions.items[0]->removed);
}

static void recursion_is_refused(void **state)
{
    (void)state;
    qp_str model = QP_STR(INPUT("x") CALL("y", "f", "'x'")
                              LIBRARY(FUNCTION("f", STEP("n", "g", "'a'", ""), "n:r:0")
                                          FUNCTION("g", STEP("n", "f", "'a'", ""), "n:r:0")));
    assert_error(refusal(model, "mode=weights"), QP_ERR_UNSUPPORTED_GRAPH, "\"f\" is recursive");
}

/* Each function calls the one before, `calls` times in a row. */
static qp_str tower_of_calls(int height, int calls)
{
    qp_buffer text = { 0 };
    qp_buffer_add(ctx, &text,
                  qp_format(ctx,
                            INPUT("x") CALL("y", "f%d", "'x'") "library { " UNARY("f0", "Tanh"),
                            height));
    for (int i = 1; i <= height; i++)
        qp_buffer_add(
            ctx, &text,
            qp_format(ctx,
                      FUNCTION("f%d",
                               STEP("m", "%s%.0d", "'a'", "") STEP("n", "f%d", "'m:%s:0'", ""),
                               "n:r:0"),
                      i,
                      calls == 1 ? "Tanh"
                      : i == 1   ? "f0"
                                 : "f",
                      calls == 1 ? 0 : i - 1, i - 1, calls == 1 ? "y" : "r"));
    qp_buffer_add(ctx, &text, QP_STR("}"));
    return qp_buffer_str(&text);
}

static void flatten_step(qp_ctx *context, void *graph)
{
    qp_prepare_flatten(context, graph, QP_PHASE_EVAL);
}

static void exponential_inlining_is_refused_before_it_starts(void **state)
{
    (void)state;
    qp_graph *graph = read_bytes(tower_of_calls(100, 2)).graph;
    ctx->limits[QP_LIMIT_MEMORY_BYTES] = ctx->arena.held + (2 << 20);
    qp_try(ctx, flatten_step, graph);
    assert_error(ctx->error, QP_ERR_LIMIT_EXCEEDED, "limit of 5000000 nodes");
    assert_int_equal(graph->nodes.count, 2);
}

static void deep_calls_need_no_deep_stack(void **state)
{
    (void)state;
    const qp_graph *graph = run_job(tower_of_calls(5000, 1), "mode=weights").graph;
    size_t count = 0;
    QP_EACH (node, graph->nodes)
        count += (*node)->op == QP_OP_TANH;
    assert_int_equal(count, 5001);
}

/* Conds */

static void a_cond_on_a_constant_becomes_its_branch(void **state)
{
    (void)state;
    qp_graph *graph = flattened(
        INPUT("x") CONSTANT("no", "DT_BOOL", "", "bool_val: false")
            CONSTANT("far", "DT_INT32", "", "int_val: -4")
                NODE("if", "If", "'no', 'x'", FUNC("then_branch", "f") FUNC("else_branch", "g"))
                    NODE("case", "Case", "'far', 'x'",
                         ATTR("branches", "list { func { name: 'g' } func { name: 'f' } }"))
                        LIBRARY(UNARY("f", "Tanh") UNARY("g", "Neg")),
        false);
    assert_node(graph, "if/n", "Neg", "x");
    assert_node(graph, "case/n", "Tanh", "x");
}

/* clang-format off */
#define COND(true_op)                                                                              \
    INPUT("x")                                                                                     \
    FLAG("phase")                                                                                  \
    OP("fork", "Switch", "'x', 'phase'")                                                           \
    OP("no", "Neg", "'fork'")                                                                      \
    OP("yes", true_op, "'fork:1', 'x', 'x', 'x', 'x'") OP("y", "Merge", "'no', 'yes'")
/* clang-format on */

static void the_mode_decides_a_learning_phase(void **state)
{
    (void)state;
    assert_node(flattened(COND("FusedBatchNorm"), true), "y", "Identity", "yes");
    qp_graph *graph = flattened(COND("FusedBatchNorm"), false);
    assert_node(graph, "y", "Identity", "no");
    assert_node(graph, "no", "Neg", "x");
    assert_null(qp_graph_find(graph, QP_STR("yes")));
    assert_warned("learning_phase", "\"phase\"");
}

static void a_flag_that_selects_no_training_op_stays(void **state)
{
    (void)state;
    qp_graph *graph = flattened(COND("AddN"), false);
    assert_node(graph, "y", "Merge", "no yes");
    assert_node(graph, "phase", "Placeholder", "");
}

/* Freezing */

static void variables_with_no_checkpoint_are_named(void **state)
{
    (void)state;
    qp_str model =
        QP_STR(INPUT("x") VARIABLE("w") VARIABLE("unused") OP("y", "MatMul", "'x', 'w'"));
    assert_error(refusal(model, "mode=weights"), QP_ERR_MISSING_VARIABLES, "variables \"w\". Send");
}

static void an_inner_input_cuts_off_what_feeds_it(void **state)
{
    (void)state;
    qp_str model =
        QP_STR(INPUT("wav") NODE("features", "Mfcc", "'wav'", "") OP("y", "Tanh", "'features'"));
    const qp_graph *graph = run_job(model, "mode=weights inputs=features@1x49").graph;
    assert_int_equal(graph->nodes.count, 2);
    assert_node(graph, "features", "Placeholder", "");
    assert_int_equal(qp_attr_shape(node_named(graph, "features"), "shape").dims[1], 49);
}

static void a_second_result_can_be_the_input(void **state)
{
    (void)state;
    qp_str model = QP_STR(NODE("next", "IteratorGetNext", "",
                               ATTR("output_types", "list { type: [DT_INT32, DT_FLOAT] }"))
                              OP("y", "Tanh", "'next:1'"));
    const qp_graph *graph = run_job(model, "mode=weights").graph;
    assert_node(graph, "y", "Tanh", "next:1");
    assert_int_equal(qp_node_type(node_named(graph, "next")->inputs[1].node), QP_FLOAT32);
}

static void dropout_is_removed_with_its_rate(void **state)
{
    (void)state;
    qp_str model =
        QP_STR(INPUT("x") INPUT("keep") OP("shape", "Shape", "'x'")
                   OP("noise", "RandomUniform", "'shape'") OP("sum", "Add", "'keep', 'noise'")
                       OP("mask", "Floor", "'sum'") OP("scaled", "RealDiv", "'x', 'keep'")
                           OP("dropped", "Mul", "'scaled', 'mask'") OP("y", "Tanh", "'dropped'"));
    outcome result = run_job(model, "mode=weights");
    assert_node(result.graph, "y", "Tanh", "x");
    assert_int_equal(result.graph->nodes.count, 2);
    assert_reported(result, "dropout_removed");
}

static void dropout_is_removed_whatever_the_order_of_its_operands(void **state)
{
    (void)state;
    /* clang-format off */
    qp_str model = QP_STR(
        INPUT("x") NUMBERS("half", "", "0.5") NUMBERS("two", "", "2") NUMBERS("zero", "", "0")
        OP("shape", "Shape", "'x'") OP("noise", "RandomUniform", "'shape'")
        OP("sum", "Add", "'noise', 'half'") OP("mask", "Floor", "'sum'")
        OP("scaled", "Mul", "'two', 'x'") OP("first", "Mul", "'mask', 'scaled'")
        OP("drops", "Less", "'noise', 'half'") OP("divided", "RealDiv", "'first', 'half'")
        OP("second", "SelectV2", "'drops', 'zero', 'divided'") OP("y", "Tanh", "'second'"));
    /* clang-format on */
    outcome result = run_job(model, "mode=weights");
    assert_node(result.graph, "y", "Tanh", "x");
    assert_int_equal(result.graph->nodes.count, 2);
}

/* clang-format off */
#define WIDE(width) ATTR("_output_shapes", "list { shape {" DIM(-1) DIM(width) " } }")
#define ROW(name, op, inputs) NODE(name, op, inputs, FLOATS WIDE(4))
#define ROWS(name) NODE(name, "Placeholder", "", ATTR("dtype", "type: DT_FLOAT") WIDE(4))
/* A scope with the node NAME/noisy, which adds noise to `input`. The output reads NAME/last. */
#define NOISY(scope, input) \
    ROWS("x") NUMBERS("two", "", "2") NUMBERS("half", "", "0.5") \
    OP(scope "/shape", "Shape", "'x'") OP(scope "/draw/noise", "RandomUniform", "'" scope "/shape'") \
    ROW(scope "/noisy", "AddV2", "'" input "', '" scope "/draw/noise'") OP("y", "Tanh", "'" scope "/last'")
/* clang-format on */

static void assert_without_augmentation(const char *text, const char *operand_of_y)
{
    qp_graph *graph = read_bytes(qp_str_of(text)).graph;
    qp_remove_augmentation(ctx, graph);
    assert_node(graph, "y", "Tanh", operand_of_y);
}

static void a_layer_that_is_only_random_is_removed_whatever_its_name(void **state)
{
    (void)state;
    /* clang-format off */
    assert_without_augmentation(NOISY("a/b", "x") ROW("a/b/last", "Identity", "'a/b/noisy'"), "x");
    assert_warned("augmentation_removed", "a/b");
    /* It goes to another range of values and back, and clips what the noise pushed out. */
    assert_without_augmentation(
        NOISY("a", "a/there") ROW("a/there", "Mul", "'x', 'half'")
        ROW("a/low", "Maximum", "'a/noisy', 'half'") ROW("a/high", "Minimum", "'a/low', 'two'")
        ROW("a/last", "Mul", "'two', 'a/high'"), "x");
    /* In an eval graph it ends with a quantizer. */
    assert_without_augmentation(
        NOISY("a", "x") VARIABLE("a/max")
        NODE("a/last", "FakeQuantWithMinMaxVars", "'a/noisy', 'half', 'a/max'", ""), "x");
    /* The block around it keeps its rescaling. */
    assert_without_augmentation(
        NOISY("rand_augment/flip", "rand_augment/scale") ROW("rand_augment/scale", "Mul", "'x', 'two'")
        ROW("rand_augment/flip/last", "Identity", "'rand_augment/flip/noisy'"), "rand_augment/scale");
    /* clang-format on */
}

static void a_random_layer_that_does_more_stays(void **state)
{
    (void)state;
    /* clang-format off */
    static const char *const endings[] = {
        ROW("random_flip/last", "Mul", "'random_flip/noisy', 'two'"),
        ROW("random_flip/last", "Sub", "'half', 'random_flip/noisy'"),
        ROW("random_flip/last", "Maximum", "'random_flip/noisy', 'half'"),
        ROW("random_flip/last", "Abs", "'random_flip/noisy'"),
        ROW("random_flip/last", "AddV2", "'random_flip/noisy', 'z'") ROWS("z"),
        ROW("random_flip/last", "Identity", "'random_flip/noisy'") OP("z", "Tanh", "'random_flip/noisy'"),
        ROW("random_flip/last", "AddV2", "'x', 'random_flip/product'") VARIABLE("w")
            ROW("random_flip/product", "MatMul", "'random_flip/noisy', 'w'"),
        NODE("random_flip/last", "Slice", "'random_flip/noisy', 'random_flip/draw/noise', 'two'", FLOATS WIDE(2)),
    };
    /* clang-format on */
    for (size_t i = 0; i < QP_LENGTH(endings); i++)
        assert_without_augmentation(qp_format(ctx, NOISY("random_flip", "x") "%s", endings[i]).data,
                                    "random_flip/last");
}

static void random_numbers_that_stay_are_reported(void **state)
{
    (void)state;
    outcome result =
        run_job(QP_STR(NOISY("a", "x") ROW("a/last", "Abs", "'a/noisy'")), "mode=weights");
    assert_node(result.graph, "y", "Tanh", "a/last");
    assert_reported(result, "random_outputs");
}

static void ranges_that_were_observed_with_augmentation_are_enough(void **state)
{
    (void)state;
    /* clang-format off */
    qp_str model = QP_STR(
        NOISY("a", "x") ROW("a/last", "Identity", "'a/noisy'") OP("scaled", "Mul", "'a/last', 'two'")
        OP("z", "Abs", "'scaled'"));
    /* clang-format on */
    outcome result = try_job(model, "mode=convert outputs=z",
                             QP_STR("{\"x\": [0, 1], \"a/noisy\": [0, 2], \"z\": [0, 4]}"));
    assert_int_equal(result.error.code, QP_OK);
    assert_null(qp_graph_find(result.graph, QP_STR("a/noisy")));
    assert_reported(result, "no_range");
    assert_error(try_job(model, "mode=convert outputs=z", QP_STR("{\"x\": [0, 1]}")).error,
                 QP_ERR_MISSING_RANGES, "scaled");
}

/* Constants */

#define RESOURCES ATTR("T", "type: DT_RESOURCE")
#define HANDLE(name) NODE(name, "VarHandleOp", "", ATTR("dtype", "type: DT_FLOAT"))
#define READ(name, handle) NODE(name, "ReadVariableOp", handle, ATTR("dtype", "type: DT_FLOAT"))
#define STORE(name, inputs) NODE(name, "AssignVariableOp", inputs, ATTR("dtype", "type: DT_FLOAT"))
#define FRAME ATTR("frame_name", "s: 'loop'")
/* One variable of a loop, which starts as `first` and goes on as `next`. */
#define LOOPED(name, type, first, next)                                                            \
    NODE(name "/enter", "Enter", first, type FRAME)                                                \
    NODE(name "/merge", "Merge", "'" name "/enter', '" name "/next'", type)                        \
    NODE(name "/switch", "Switch", "'" name "/merge', 'go'", type)                                 \
    NODE(name "/next", "NextIteration", next, type)                                                \
    NODE(name "/exit", "Exit", "'" name "/switch'", type)
#define STATE                                                                                      \
    INPUT("x") HANDLE("state") READ("old", "'state'") OP("y", "AddV2", "'x', 'old', '^update'")
#define LOOP_OVER_X                                                                                \
    NODE("x/in", "Enter", "'x'", FLOATS FRAME ATTR("is_constant", "b: true"))                      \
    OP("more", "Less", "'h/merge', 'x/in'")                                                        \
    NODE("go", "LoopCond", "'more'", "")                                                           \
    OP("step", "AddV2", "'h/switch:1', 'x/in'") LOOPED("h", FLOATS, "'old'", "'step'")

static void state_that_remembers_inputs_is_refused(void **state)
{
    (void)state;
    const qp_str models[] = {
        QP_STR(STATE STORE("update", "'state', 'x'")),
        /* The input reaches it only by going round a loop. */
        QP_STR(STATE LOOP_OVER_X STORE("update", "'state', 'h/exit'")),
        /* The variable itself goes round the loop. */
        QP_STR(STATE LOOP_OVER_X LOOPED("v", RESOURCES, "'state'", "'v/switch:1'")
                   STORE("update", "'v/exit', 'x'")),
        /* A delay line: the outputs do not read the variable that takes the input. */
        QP_STR(STATE HANDLE("first") READ("earlier", "'first'") STORE("shift", "'state', 'earlier'")
                   STORE("update", "'first', 'x', '^shift'")),
        /* A cache, of which each run writes one row. */
        QP_STR(STATE CONSTANT("row", "DT_INT32", "", "int_val: 0")
                   NODE("update", "ResourceScatterUpdate", "'state', 'row', 'x'", "")),
    };
    for (size_t i = 0; i < QP_LENGTH(models); i++)
        assert_error(refusal(models[i], "mode=weights outputs=y"), QP_ERR_UNSUPPORTED_GRAPH,
                     "which each run changes");
}

static void the_results_of_an_iterator_stay_the_inputs_when_an_op_is_replaced(void **state)
{
    (void)state;
    outcome result =
        run_job(QP_STR(NODE("next", "IteratorGetNext", "",
                            ATTR("output_types", "list { type: [DT_FLOAT, DT_FLOAT] }"))
                           OP("square", "Square", "'next:1'") OP("y", "AddV2", "'next', 'square'")),
                "mode=observe");
    assert_node(result.graph, "square", "Mul", "next:1 next:1");
    assert_node(result.graph, "y", "AddV2", "next square");
}

static void a_record_that_the_outputs_do_not_read_is_dropped(void **state)
{
    (void)state;
    outcome result = run_job(QP_STR(INPUT("x") HANDLE("last") STORE("update", "'last', 'x'")
                                        OP("y", "Tanh", "'x', '^update'")),
                             "mode=weights outputs=y");
    assert_null(qp_graph_find(result.graph, QP_STR("last")));
    assert_reported(result, "updates_dropped");
}

static void a_seed_that_the_outputs_do_not_read_is_dropped_in_silence(void **state)
{
    (void)state;
    outcome result =
        run_job(QP_STR(INPUT("x") HANDLE("seed_generator_state") NUMBERS("one", "", "1") STORE(
                    "first", "'seed_generator_state', 'one'") OP("y", "Tanh", "'x', '^first'")),
                "mode=weights outputs=y");
    assert_false(qp_str_contains(result.report, QP_STR("updates_dropped")));
}

static void a_counter_that_the_outputs_read_is_refused(void **state)
{
    (void)state;
    qp_str model = QP_STR(STATE NUMBERS("one", "", "1") OP("next", "AddV2", "'old', 'one'")
                              STORE("update", "'state', 'next'"));
    assert_error(refusal(model, "mode=weights outputs=y"), QP_ERR_UNSUPPORTED_GRAPH,
                 "\"state\", which each run changes");
}

static void a_reduction_is_an_output_unless_the_graph_has_labels(void **state)
{
    (void)state;
    /* clang-format off */
#define SCORE(target) INPUT("x") NUMBERS("w", DIM(2) DIM(2), "1, 2, 3, 4") OP("y", "MatMul", "'x', 'w'") \
    OP("squares", "SquaredDifference", "'y', '" target "'") \
    CONSTANT("axes", "DT_INT32", DIM(2), "int_val: [0, 1]") OP("score", "Mean", "'squares', 'axes'")
    /* clang-format on */
    assert_node(run_job(QP_STR(SCORE("x")), "mode=weights").graph, "score", "Mean", "squares axes");
    const qp_graph *graph = run_job(QP_STR(SCORE("labels") INPUT("labels")), "mode=weights").graph;
    assert_null(qp_graph_find(graph, QP_STR("score")));
    assert_node(graph, "y", "MatMul", "x w");
}

static void both_forms_of_a_variance_take_their_moving_average_if_the_graph_trains(void **state)
{
    (void)state;
    static const char *const variances[] = {
        OP("spread", "SquaredDifference", "'x', 'mean'") OP("variance", "Mean", "'spread', 'axes'"),
        OP("x2", "Square", "'x'") OP("mean_x2", "Mean", "'x2', 'axes'")
            OP("mean2", "Square", "'mean'") OP("variance", "Sub", "'mean_x2', 'mean2'"),
    };
    for (size_t i = 0; i < QP_LENGTH(variances); i++) {
        qp_str model = qp_format(
            ctx,
            INPUT("x") CONSTANT("axes", "DT_INT32", DIM(2), "int_val: [1, 0]")
                OP("mean", "Mean", "'x', 'axes'") "%s" VARIABLE("m") VARIABLE("v")
                    OP("dm", "Sub", "'m', 'mean'") OP("dv", "Sub", "'v', 'variance'")
                        OP("um", "AssignSub", "'m', 'dm'") OP("uv", "AssignSub", "'v', 'dv'")
                            OP("centred", "Sub", "'x', 'mean'")
                                OP("y", "RealDiv", "'centred', 'variance'"),
            variances[i]);
        qp_graph *graph = read_bytes(model).graph;
        const bool *needed = qp_mark_ancestors(
            ctx, graph, (qp_tensors){ &(qp_tensor){ node_named(graph, "y"), 0 }, 1, 0 });
        assert_false(qp_use_moving_statistics(ctx, graph, needed, false));
        assert_node(graph, "mean", "Mean", "x axes");
        assert_true(qp_use_moving_statistics(ctx, graph, needed, true));
        assert_node(graph, "mean", "Identity", "m");
        assert_node(graph, "variance", "Identity", "v");
    }
}

static void the_remedy_for_a_missing_input_names_them_all(void **state)
{
    (void)state;
    qp_str model =
        QP_STR(INPUT("x") OP("a", "Tanh", "'x'") INPUT("z") OP("y", "AddV2", "'a', 'z'"));
    qp_graph *graph = read_bytes(model).graph;
    qp_feed feed = { qp_output(node_named(graph, "a")), { 2, { -1, 4 } } };
    qp_prepare_freeze(ctx, graph, &(qp_feeds){ &feed, 1, 0 },
                      &(qp_tensors){ &(qp_tensor){ node_named(graph, "y"), 0 }, 1, 0 }, NULL);
    assert_warned("unlisted_inputs", "\"z\"");
    assert_bytes(ctx->warnings.items[0].remedy.options[0].value, QP_STR("a@-1x4,z"));
    assert_false(qp_str_contains(run_job(model, "mode=weights inputs=a@-1x4,z").report,
                                 QP_STR("unlisted_inputs")));
}

static void constants_are_computed_and_their_sources_dropped(void **state)
{
    (void)state;
    qp_str model = QP_STR(INPUT("x") NUMBERS("a", DIM(2) DIM(1), "1, 2") NUMBERS(
        "b", DIM(2), "10, 20") OP("sum", "Add", "'a', 'b'") OP("y", "Mul", "'x', 'sum'"));
    const qp_graph *graph = run_job(model, "mode=weights").graph;
    assert_memory_equal(value_named(graph, "sum").data.data, ((float[]){ 11, 21, 12, 22 }), 16);
    assert_int_equal(graph->nodes.count, 3);
}

static void integers_and_half_floats_are_computed_too(void **state)
{
    (void)state;
    qp_str model = QP_STR(
        INPUT("x") CONSTANT("half", "DT_HALF", DIM(2), "half_val: [15360, 16384]") NODE(
            "wide", "Cast", "'half'", ATTR("SrcT", "type: DT_HALF") ATTR("DstT", "type: DT_FLOAT"))
            CONSTANT("ones", "DT_INT32", DIM(1), "int_val: 1")
                NODE("twos", "AddV2", "'ones', 'ones'", ATTR("T", "type: DT_INT32"))
                    NODE("long", "Cast", "'twos'",
                         ATTR("SrcT", "type: DT_INT32") ATTR("DstT", "type: DT_INT64"))
                        OP("tiled", "Tile", "'wide', 'long'") OP("sum", "AddV2", "'x', 'tiled'")
                            OP("y", "Reshape", "'sum', 'long'"));
    const qp_graph *graph = run_job(model, "mode=weights").graph;
    assert_memory_equal(value_named(graph, "tiled").data.data, ((float[]){ 1, 2, 1, 2 }), 16);
    assert_bytes(value_named(graph, "long").data, QP_STR("\2\0\0\0\0\0\0\0"));
}

static void a_huge_or_malformed_constant_is_left_to_tensorflow(void **state)
{
    (void)state;
    qp_str model = QP_STR(
        INPUT("x") CONSTANT("shape", "DT_INT32", DIM(2), "int_val: [100000, 100000]")
            NUMBERS("one", "", "1") NUMBERS("two", DIM(2), "1, 2")
                NUMBERS("three", DIM(3), "1, 2, 3") OP("huge", "Fill", "'shape', 'one'")
                    OP("odd", "Add", "'two', 'three'") OP("y", "AddN", "'x', 'huge', 'odd'"));
    const qp_graph *graph = run_job(model, "mode=weights").graph;
    assert_node(graph, "huge", "Fill", "shape one");
    assert_node(graph, "odd", "Add", "two three");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(each_call_gets_a_body_and_keeps_its_name),
        CODEC_TEST(a_named_result_becomes_its_port),
        CODEC_TEST(a_call_that_cannot_be_read_stays_with_a_warning),
        CODEC_TEST(recursion_is_refused),
        CODEC_TEST(exponential_inlining_is_refused_before_it_starts),
        CODEC_TEST(deep_calls_need_no_deep_stack),
        CODEC_TEST(a_cond_on_a_constant_becomes_its_branch),
        CODEC_TEST(the_mode_decides_a_learning_phase),
        CODEC_TEST(a_flag_that_selects_no_training_op_stays),
        CODEC_TEST(variables_with_no_checkpoint_are_named),
        CODEC_TEST(an_inner_input_cuts_off_what_feeds_it),
        CODEC_TEST(a_second_result_can_be_the_input),
        CODEC_TEST(dropout_is_removed_with_its_rate),
        CODEC_TEST(dropout_is_removed_whatever_the_order_of_its_operands),
        CODEC_TEST(a_layer_that_is_only_random_is_removed_whatever_its_name),
        CODEC_TEST(a_random_layer_that_does_more_stays),
        CODEC_TEST(random_numbers_that_stay_are_reported),
        CODEC_TEST(ranges_that_were_observed_with_augmentation_are_enough),
        CODEC_TEST(state_that_remembers_inputs_is_refused),
        CODEC_TEST(the_results_of_an_iterator_stay_the_inputs_when_an_op_is_replaced),
        CODEC_TEST(a_record_that_the_outputs_do_not_read_is_dropped),
        CODEC_TEST(a_seed_that_the_outputs_do_not_read_is_dropped_in_silence),
        CODEC_TEST(a_counter_that_the_outputs_read_is_refused),
        CODEC_TEST(a_reduction_is_an_output_unless_the_graph_has_labels),
        CODEC_TEST(both_forms_of_a_variance_take_their_moving_average_if_the_graph_trains),
        CODEC_TEST(the_remedy_for_a_missing_input_names_them_all),
        CODEC_TEST(constants_are_computed_and_their_sources_dropped),
        CODEC_TEST(integers_and_half_floats_are_computed_too),
        CODEC_TEST(a_huge_or_malformed_constant_is_left_to_tensorflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
