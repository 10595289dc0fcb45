/* The editor that adds new variables to a graph's Savers and init ops. The layer "y" reads the
 * input "x" and the variable "w", so qdq-training adds the four variables in `RANGES`. */
#include "lib/tensorflow/graph/savers.h"
#include "tests/support/c/codec.h"

#define RANGES "x/Min/Variable x/Max/Variable w/Min/Variable w/Max/Variable"

static const char model[] =
    "node { name: 'x' op: 'Placeholder' }"
    "node { name: 'w' op: 'VariableV2' attr { key: 'dtype' value { type: DT_FLOAT } } }"
    "node { name: 'y' op: 'MatMul' input: ['x', 'w'] }";

static qp_str text_node(const char *scope, const char *name, const char *op, const char *inputs)
{
    qp_buffer list = { 0 };
    for (qp_str rest = qp_str_of(inputs), input; qp_str_split(&rest, ' ', &input);) {
        bool is_control = qp_str_starts(input, QP_STR("^"));
        input = qp_str_from(input, is_control);
        qp_buffer_add(ctx, &list,
                      qp_format(ctx, "input: '%s%s%.*s' ", is_control ? "^" : "",
                                qp_str_is(input, "w") ? "" : scope, QP_SHOW(input)));
    }
    return qp_format(ctx,
                     "node { name: '%s%s' op: '%s' %s "
                     "attr { key: 'dtypes' value { list { type: DT_FLOAT } } } }",
                     scope, name, op, qp_concat(ctx, qp_buffer_str(&list)).data);
}

static qp_str text_string(const char *scope, const char *name, const char *value)
{
    return qp_format(ctx,
                     "node { name: '%s%s' op: 'Const' attr { key: 'value' value { tensor { dtype: "
                     "DT_STRING tensor_shape { dim { size: 1 } } string_val: '%s' } } } }",
                     scope, name, value);
}

static qp_str saving_half(const char *scope)
{
    return qp_concat(ctx, text_string(scope, "file", "model"), text_string(scope, "keys", "w"),
                     text_string(scope, "slices", ""),
                     text_node(scope, "SaveV2", "SaveV2", "file keys slices w"));
}

/* Its restore op shares the lists of its save op, as after a graph optimizer. */
static qp_str saver(const char *scope)
{
    return qp_concat(ctx, saving_half(scope),
                     text_node(scope, "RestoreV2", "RestoreV2", "file keys slices"),
                     text_node(scope, "Assign", "Assign", "w RestoreV2"),
                     text_node(scope, "restore_all", "NoOp", "^Assign"));
}

/* The rewrite of the model and these nodes; NULL if it is refused, and then `error` says why. */
static qp_graph *try_rewrite(qp_str nodes, qp_error *error)
{
    qp_str text = qp_concat(ctx, qp_str_of(model), nodes);
    qp_options *options = qp_options_new();
    qp_job *job = qp_job_new();
    assert_int_equal(qp_options_set(options, "mode", "qdq-training", error), QP_OK);
    qp_job_set_model(job, text.data, text.size);
    qp_job_rewrite(job, options);
    *error = *qp_job_error(job);
    size_t count;
    qp_buffer result = { 0 };
    const qp_bytes *pieces = qp_job_model(job, &count);
    for (size_t i = 0; i < count; i++)
        qp_buffer_add(ctx, &result, (qp_str){ (const char *)pieces[i].data, pieces[i].size });
    qp_job_free(job);
    qp_options_free(options);
    return error->code ? NULL : read_bytes(qp_buffer_str(&result)).graph;
}

static qp_graph *rewrite(qp_str nodes)
{
    qp_error error;
    qp_graph *graph = try_rewrite(nodes, &error);
    if (!graph)
        fail_msg("%s", error.message);
    return graph;
}

static qp_node *find(const qp_graph *graph, const char *scope, const char *name)
{
    qp_node *node = qp_graph_find(graph, qp_format(ctx, "%s%s", scope, name));
    assert_non_null(node);
    return node;
}

static void add_word(qp_buffer *words, qp_str word)
{
    qp_buffer_add(ctx, words, qp_concat(ctx, qp_str_of(words->count ? " " : ""), word));
}

static const char *keys_of(const qp_node *node)
{
    qp_value value;
    qp_buffer words = { 0 };
    assert_true(qp_constant_value(ctx, node->inputs[QP_SAVER_KEYS].node, &value));
    for (qp_field key; qp_wire_next(&value.data, &key);)
        add_word(&words, key.bytes);
    return qp_concat(ctx, qp_buffer_str(&words)).data;
}

/* The variables that a group's assignments write. */
static const char *assigned_by(const qp_node *group)
{
    qp_buffer words = { 0 };
    for (uint32_t slot = 0; slot < qp_edge_count(group); slot++)
        if (group->inputs[slot].node->op == QP_OP_ASSIGN)
            add_word(&words, group->inputs[slot].node->inputs[0].node->name);
    return qp_concat(ctx, qp_buffer_str(&words)).data;
}

static void assert_lists_agree(const qp_node *node, size_t count)
{
    size_t types = 0;
    qp_repeated list = qp_attr_list(node, "dtypes", QP_ATTR_TYPE);
    for (uint64_t type; qp_repeated_next(&list, &type); types++)
        assert_int_equal(type, QP_FLOAT32);
    assert_int_equal(types, count);
    for (int slot = QP_SAVER_KEYS; slot <= QP_SAVER_SLICES; slot++) {
        qp_value value;
        assert_true(qp_constant_value(ctx, node->inputs[slot].node, &value));
        assert_int_equal(qp_shape_count(&value.shape), count);
    }
}

static void assert_extended(const qp_graph *graph, const char *scope)
{
    const qp_node *write = find(graph, scope, "SaveV2");
    qp_buffer saved = { 0 };
    for (uint32_t slot = QP_SAVER_SLICES + 1; slot < write->input_count; slot++)
        add_word(&saved, write->inputs[slot].node->name);
    assert_bytes(qp_buffer_str(&saved), QP_STR("w " RANGES));
    assert_string_equal(keys_of(write), "w " RANGES);
    assert_lists_agree(write, 5);

    const qp_node *all = find(graph, scope, "restore_all");
    assert_string_equal(assigned_by(all), "w " RANGES);
    for (uint32_t slot = 1; slot < qp_edge_count(all); slot++) {
        qp_tensor stored = all->inputs[slot].node->inputs[1];
        assert_int_equal(stored.port, slot - 1);
        assert_ptr_equal(stored.node->inputs[QP_SAVER_FILE].node, find(graph, scope, "file"));
        assert_string_equal(keys_of(stored.node), RANGES);
        assert_lists_agree(stored.node, 4);
    }
}

static void every_saver_saves_and_restores_the_new_variables(void **state)
{
    (void)state;
    qp_graph *graph = rewrite(qp_concat(ctx, saver("save/"), saver("other/")));
    assert_extended(graph, "save/");
    assert_extended(graph, "other/");
}

static void restore_float_asks_only_for_the_old_keys(void **state)
{
    (void)state;
    qp_graph *graph = rewrite(saver("save/"));
    const qp_node *group = find(graph, "quantd/", "restore_float");
    assert_string_equal(assigned_by(group), "w " RANGES);
    assert_ptr_equal(group->inputs[0].node, find(graph, "save/", "Assign"));
    assert_string_equal(keys_of(find(graph, "save/", "RestoreV2")), "w");
    for (uint32_t slot = 1; slot < qp_edge_count(group); slot++)
        assert_int_equal(group->inputs[slot].node->inputs[1].node->op, QP_OP_CONST);
}

static void a_group_after_the_restore_op_is_not_taken_for_it(void **state)
{
    (void)state;
    qp_graph *graph = rewrite(
        qp_concat(ctx, saver("save/"), text_node("save/", "ready", "NoOp", "^restore_all")));
    assert_extended(graph, "save/");
    assert_int_equal(qp_edge_count(find(graph, "save/", "ready")), 1);
}

static void a_graph_with_no_saver_gets_only_an_init_op(void **state)
{
    (void)state;
    qp_graph *graph = rewrite(QP_STR(""));
    assert_string_equal(assigned_by(find(graph, "quantd/", "init")), RANGES);
    assert_null(qp_graph_find(graph, QP_STR("quantd/restore_float")));
}

static void only_the_models_init_op_is_extended(void **state)
{
    (void)state;
    qp_graph *graph = rewrite(QP_STR("node { name: 'zero' op: 'Const' }"
                                     "node { name: 'w/Assign' op: 'Assign' input: ['w', 'zero'] }"
                                     "node { name: 'start' op: 'NoOp' input: '^w/Assign' }"
                                     "node { name: 'n' op: 'VariableV2' }"
                                     "node { name: 'n/Assign' op: 'Assign' input: ['n', 'zero'] }"
                                     "node { name: 'reset' op: 'NoOp' input: '^n/Assign' }"));
    assert_string_equal(assigned_by(find(graph, "", "start")), "w " RANGES);
    assert_string_equal(assigned_by(find(graph, "", "reset")), "n");
}

static void a_taken_name_is_not_used_again(void **state)
{
    (void)state;
    qp_graph *graph =
        rewrite(qp_concat(ctx, saver("save/"), text_node("x/", "Min/Variable", "NoOp", "")));
    assert_int_equal(find(graph, "x/", "Min/Variable")->op, QP_OP_NO_OP);
    assert_string_equal(keys_of(find(graph, "save/", "SaveV2")),
                        "w x/Min/Variable_1 x/Max/Variable w/Min/Variable w/Max/Variable");
}

static void a_saver_with_no_restore_op_is_refused(void **state)
{
    (void)state;
    qp_error error;
    try_rewrite(saving_half("save/"), &error);
    assert_error(error, QP_ERR_SAVER_INCOMPLETE, "\"save/SaveV2\" has no restore op");
}

static void computed_keys_are_refused(void **state)
{
    (void)state;
    qp_error error;
    try_rewrite(qp_concat(ctx, text_string("s/", "file", "model"), text_string("s/", "slices", ""),
                          text_node("s/", "keys", "StringJoin", "file"),
                          text_node("s/", "SaveV2", "SaveV2", "file keys slices w"),
                          text_node("s/", "RestoreV2", "RestoreV2", "file keys slices"),
                          text_node("s/", "Assign", "Assign", "w RestoreV2"),
                          text_node("s/", "restore_all", "NoOp", "^Assign")),
                &error);
    assert_error(error, QP_ERR_UNSUPPORTED_GRAPH, "\"s/keys\", which is not a constant list");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CODEC_TEST(every_saver_saves_and_restores_the_new_variables),
        CODEC_TEST(restore_float_asks_only_for_the_old_keys),
        CODEC_TEST(a_group_after_the_restore_op_is_not_taken_for_it),
        CODEC_TEST(a_graph_with_no_saver_gets_only_an_init_op),
        CODEC_TEST(only_the_models_init_op_is_extended),
        CODEC_TEST(a_taken_name_is_not_used_again),
        CODEC_TEST(a_saver_with_no_restore_op_is_refused),
        CODEC_TEST(computed_keys_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
