#include "lib/tensorflow/rewrite/emit/training/register_variables.h"

#include <assert.h>

#include "lib/tensorflow/graph/variables.h"
#include "lib/tensorflow/rewrite/emit/training/assignments.h"

/* What the plan's variables add to each Saver. */
typedef struct entries {
    qp_tensors tensors;
    qp_strs keys, slices;
    qp_buffer dtypes; /* as fields of an attribute's list */
} entries;

static void warn_of_functions(qp_ctx *ctx, const qp_graph *graph)
{
    QP_EACH (function, graph->functions) {
        bool saves = QP_ANY(def, (*function)->nodes,
                            qp_str_equal(def->op_name, qp_op_table[QP_OP_SAVE].name));
        if (saves && !(*function)->removed)
            qp_warn(ctx, "saver_in_function",
                    qp_format(ctx,
                              "the Saver in function \"%.*s\" does not save the new variables; "
                              "make a new tf.train.Saver after importing the graph",
                              QP_SHOW((*function)->name)));
    }
}

/* Fails on a Saver that cannot restore, and warns of one that is out of reach in a function. */
static void check_savers(qp_ctx *ctx, const qp_graph *graph, const qp_savers *savers)
{
    QP_EACH (each, savers->all) {
        const qp_saver *saver = *each;
        if (saver->read && saver->restore_op)
            continue;
        const qp_node *part = saver->write ? saver->write : saver->read;
        assert(part);
        qp_blame(ctx, part);
        qp_fail(ctx, QP_ERR_SAVER_INCOMPLETE,
                "the Saver of node \"%.*s\" has no restore op (restore_all), so the new variables "
                "could not be restored; export the graph with its whole Saver, or with none",
                QP_SHOW(part->name));
    }
    warn_of_functions(ctx, graph);
}

static void append_dtypes(qp_ctx *ctx, qp_node *node, const entries *added)
{
    const char *name = qp_info(node)->type_attr;
    qp_str old = qp_wire_bytes(qp_attr_find(node, name), QP_ATTR_LIST);
    qp_attr_set_list(ctx, node, name, qp_concat(ctx, old, qp_buffer_str(&added->dtypes)));
}

static void append_strings(qp_builder *b, const qp_index *index, qp_edge edge, qp_strs strings)
{
    qp_node *list = qp_edge_tensor(edge).node;
    qp_value value;
    if (!qp_constant_value(b->ctx, qp_origin(qp_output(list)).node, &value) ||
        value.dtype != QP_STRING) {
        qp_blame(b->ctx, edge.reader);
        qp_fail(b->ctx, QP_ERR_UNSUPPORTED_GRAPH,
                "node \"%.*s\" takes its keys from \"%.*s\", which is not a constant list, so the "
                "new variables cannot join it; export the graph without this Saver",
                QP_SHOW(edge.reader->name), QP_SHOW(list->name));
    }
    qp_buffer data = { 0 };
    qp_buffer_add(b->ctx, &data, value.data);
    QP_EACH (string, strings)
        qp_put_bytes(b->ctx, &data, QP_STRING_VAL_FIELD, *string);
    value.shape = QP_VECTOR_SHAPE((size_t)qp_shape_count(&value.shape) + strings.count);
    value.data = qp_buffer_str(&data);

    /* A graph optimizer leaves one list to both the save and the restore op. */
    if (list->op == QP_OP_CONST && qp_readers(index, list).count == 1)
        qp_node_make_constant(b->ctx, list, &value);
    else
        qp_node_set_input(edge.reader, edge.slot, qp_build_constant(b, "list", &value));
}

static void extend_save(qp_builder *b, const qp_index *index, qp_node *write, const entries *added)
{
    append_strings(b, index, (qp_edge){ write, QP_SAVER_KEYS }, added->keys);
    append_strings(b, index, (qp_edge){ write, QP_SAVER_SLICES }, added->slices);
    append_dtypes(b->ctx, write, added);
    qp_node_add_inputs(b->ctx, write, added->tensors.items, added->tensors.count);
}

/* The restore ops that exist stay as they are, so that they still fit a float checkpoint. */
static void extend_restore(qp_builder *b, const qp_saver *saver, const entries *added)
{
    size_t count = added->tensors.count;
    qp_tensor keys = qp_build_strings(b, "RestoreV2/tensor_names", added->keys.items, count);
    qp_tensor slices =
        qp_build_strings(b, "RestoreV2/shape_and_slices", added->slices.items, count);
    qp_node *read = qp_build_node(b, "RestoreV2", QP_OP_RESTORE,
                                  QP_INPUTS(saver->read->inputs[QP_SAVER_FILE], keys, slices));
    read->device = saver->read->device;
    append_dtypes(b->ctx, read, added);

    qp_tensors assignments = { 0 };
    int32_t port = 0;
    QP_EACH (variable, b->plan->variables) {
        qp_tensor stored = { read, port++ };
        qp_node *assign =
            qp_build_assignment(b, "Assign", QP_OP_ASSIGN_VARIABLE, variable->node, stored, NULL);
        qp_push(b->ctx, &assignments, (qp_tensor){ assign, QP_CONTROL });
    }
    qp_node_add_inputs(b->ctx, saver->restore_op, assignments.items, count);
}

/* Has each of the checked Savers write and restore the plan's variables, under their nodes' names.
 * Of a sharded Saver, the first shard writes them. */
static void emit_saver_entries(qp_ctx *ctx, qp_graph *graph, qp_plan *plan, const qp_savers *savers)
{
    if (savers->all.count == 0)
        return;
    entries added = { 0 };
    QP_EACH (variable, plan->variables) {
        bool is_resource = !qp_has_trait(variable->node, QP_GIVES_REFERENCE);
        qp_push(ctx, &added.tensors, qp_output(is_resource ? variable->snapshot : variable->node));
        qp_push(ctx, &added.keys, variable->node->name);
        qp_push(ctx, &added.slices, QP_STR(""));
        qp_put_varint(ctx, &added.dtypes, QP_ATTR_TYPE, qp_node_type(variable->node));
    }
    QP_EACH (saver, savers->all) {
        qp_str scope = qp_name_in(ctx, qp_name_scope((*saver)->read->name), QP_STR("quantd"));
        qp_builder b = { .ctx = ctx, .graph = graph, .plan = plan, .scope = scope };
        if ((*saver)->write)
            extend_save(&b, savers->index, (*saver)->write, &added);
        extend_restore(&b, *saver, &added);
    }
}

static qp_node *find_group(const qp_graph *graph, const char *name)
{
    qp_node *node = qp_graph_find(graph, qp_str_of(name));
    return node && node->op == QP_OP_NO_OP ? node : NULL;
}

/* Waits for all that the restore op waits for, before the new variables join it. */
static qp_node *add_restore_float(qp_ctx *ctx, qp_graph *graph, const qp_node *restore_op)
{
    qp_tensors waits = { 0 };
    for (uint32_t slot = 0; slot < qp_edge_count(restore_op); slot++)
        qp_push(ctx, &waits, (qp_tensor){ restore_op->inputs[slot].node, QP_CONTROL });
    qp_node *group = qp_graph_add(ctx, graph, qp_str_of(QP_RESTORE_FLOAT_OP), QP_OP_NO_OP);
    qp_node_set_inputs(ctx, group, waits.items, waits.count);
    return group;
}

void qp_emit_variables(qp_ctx *ctx, qp_graph *graph, qp_plan *plan, const qp_savers *savers)
{
    check_savers(ctx, graph, savers);
    qp_nodes groups = plan->init_ops;
    qp_node *init = find_group(graph, QP_INIT_OP),
            *restore = find_group(graph, QP_RESTORE_FLOAT_OP);
    if (!init)
        init = qp_graph_add(ctx, graph, qp_str_of(QP_INIT_OP), QP_OP_NO_OP);
    if (!restore && savers->main)
        restore = add_restore_float(ctx, graph, savers->main->restore_op);
    qp_push(ctx, &groups, init);
    if (restore)
        qp_push(ctx, &groups, restore);

    qp_tensors initializers = { 0 };
    QP_EACH (variable, plan->variables) {
        if (graph->has_collections)
            qp_collect_variable(ctx, graph, "variables", variable);
        qp_push(ctx, &initializers, (qp_tensor){ variable->initializer, QP_CONTROL });
    }
    QP_EACH (group, groups)
        qp_node_add_inputs(ctx, *group, initializers.items, initializers.count);
    emit_saver_entries(ctx, graph, plan, savers);
}
