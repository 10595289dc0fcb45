#include "lib/tensorflow/graph/variables.h"

/* Field numbers of VariableDef. */
enum { VARIABLE = 1, INITIALIZER, SNAPSHOT, SLICE, IS_RESOURCE, INITIAL_VALUE, TRAINABLE };

qp_node *qp_variable_of(qp_tensor tensor)
{
    /* A loop hands a variable round unchanged, so each Merge has it from the loop's Enter. */
    enum { MOST_LOOPS = 64 };
    qp_node *node = qp_origin(tensor).node;
    for (int i = 0; i < MOST_LOOPS && qp_is_merge(node) &&
                    (qp_has_trait(node, QP_GIVES_REFERENCE) || qp_node_type(node) == QP_RESOURCE);
         i++)
        node = qp_origin(node->inputs[qp_is_back_edge(node->inputs[0]) ? node->input_count - 1 : 0])
                   .node;
    return qp_has_trait(node, QP_VARIABLE) ? node : NULL;
}

qp_node *qp_add_read(qp_ctx *ctx, qp_graph *graph, qp_node *variable, const char *leaf)
{
    qp_str name = qp_name_in(ctx, variable->name, qp_str_of(leaf));
    qp_node *read = qp_graph_add(ctx, graph, name, qp_info(variable)->read_by);
    read->device = variable->device;
    qp_node_set_inputs(ctx, read, &(qp_tensor){ variable, 0 }, 1);
    qp_node_set_type(ctx, read, qp_node_type(variable));
    return read;
}

bool qp_stores_in_variable(const qp_node *node)
{
    if (node->op != QP_OP_UNKNOWN || node->input_count == 0)
        return qp_has_trait(node, QP_ASSIGNS);
    /* There are some thirty, and TensorFlow names them regularly. */
    qp_str name = node->op_name;
    if (qp_str_starts(name, QP_STR("Resource")))
        name = qp_str_from(name, strlen("Resource"));
    return qp_str_is(name, "StridedSliceAssign") || qp_str_is(name, "CountUpTo") ||
           (qp_str_starts(name, QP_STR("Scatter")) && !qp_str_is(name, "ScatterNd") &&
            !qp_str_is(name, "ScatterNdNonAliasingAdd"));
}

/* How likely a node is to be its variable's initializer. A variable is made with its
 * initializer, so that is its first assignment, unless init_from_checkpoint has replaced it. */
enum { UNRELATED, ASSIGNS_IT, NAMED_AFTER_IT, READS_A_CHECKPOINT };

/* Whether the new value is computed from the variable's old one, as a moving average or a counter
 * is, or from a layer's result, as a recurrent state is. Real updates are a few ops deep. */
static bool is_update(const qp_node *assignment)
{
    enum { MOST_NODES = 32 };
    const qp_node *found[MOST_NODES] = { assignment->inputs[1].node };
    for (size_t i = 0, count = 1; i < count; i++) {
        const qp_node *node = found[i];
        if (node == assignment->inputs[0].node || qp_role_of(node) == QP_ROLE_LAYER)
            return true;
        for (uint32_t slot = 0; slot < node->input_count && count < MOST_NODES; slot++)
            found[count++] = node->inputs[slot].node;
    }
    return false;
}

static int likelihood_of(const qp_node *node, const qp_savers *savers)
{
    if (!node || !qp_is(node, QP_OP_ASSIGN))
        return UNRELATED;
    const qp_node *variable = node->inputs[0].node;
    const qp_saver *saver = qp_restoring_saver(savers, node);
    if (!qp_has_trait(variable, QP_VARIABLE) || (saver && saver->is_saver))
        return UNRELATED;
    if (qp_has_trait(qp_origin(node->inputs[1]).node, QP_RESTORES))
        return READS_A_CHECKPOINT;
    if (qp_str_equal(qp_name_scope(node->name), variable->name))
        return NAMED_AFTER_IT;
    return is_update(node) ? UNRELATED : ASSIGNS_IT;
}

static void apply_variable_defs(const qp_graph *graph, qp_node **initializers)
{
    const qp_collection *variables = qp_graph_collection(graph, QP_STR("variables"));
    if (!variables || variables->kind != QP_COLLECTION_BYTES)
        return;
    QP_EACH (def, variables->values) {
        qp_node *variable = qp_graph_find_tensor(graph, qp_wire_bytes(*def, VARIABLE)).node;
        qp_node *assign = qp_graph_find_tensor(graph, qp_wire_bytes(*def, INITIALIZER)).node;
        if (variable && assign && qp_has_trait(assign, QP_ASSIGNS))
            initializers[variable->id] = assign;
    }
}

qp_node **qp_initializers_find(qp_ctx *ctx, const qp_graph *graph, const qp_savers *savers)
{
    qp_node **initializers = qp_new_array(ctx, qp_node *, graph->nodes.count);
    QP_EACH (node, graph->nodes) {
        int likelihood = likelihood_of(*node, savers);
        if (likelihood == UNRELATED)
            continue;
        qp_node **slot = &initializers[(*node)->inputs[0].node->id];
        if (likelihood > likelihood_of(*slot, savers))
            *slot = *node;
    }
    apply_variable_defs(graph, initializers);
    return initializers;
}

static qp_str encode(qp_ctx *ctx, const qp_variable_def *def)
{
    enum { ROOM_FOR_SUFFIXES = 64 };
    qp_buffer out = { 0 };
    qp_reserve(ctx, &out, 4 * def->node->name.size + ROOM_FOR_SUFFIXES);
    qp_put_tensor_name(ctx, &out, VARIABLE, qp_output(def->node));
    qp_put_bytes(ctx, &out, INITIALIZER, def->initializer->name);
    qp_put_tensor_name(ctx, &out, SNAPSHOT, qp_output(def->snapshot));
    if (def->slice.size)
        qp_put_bytes(ctx, &out, SLICE, def->slice);
    if (!qp_has_trait(def->node, QP_GIVES_REFERENCE))
        qp_put_varint(ctx, &out, IS_RESOURCE, true);
    if (qp_has_trait(def->initializer, QP_ASSIGNS))
        qp_put_tensor_name(ctx, &out, INITIAL_VALUE, def->initializer->inputs[1]);
    if (def->trainable)
        qp_put_varint(ctx, &out, TRAINABLE, true);
    return qp_buffer_str(&out);
}

void qp_collect_variable(qp_ctx *ctx, qp_graph *graph, const char *collection,
                         const qp_variable_def *def)
{
    qp_collection *list =
        qp_graph_add_collection(ctx, graph, qp_str_of(collection), QP_COLLECTION_BYTES);
    if (list->kind == QP_COLLECTION_OTHER)
        *list = (qp_collection){ .name = list->name, .kind = QP_COLLECTION_BYTES };
    qp_str value = list->kind == QP_COLLECTION_BYTES
                       ? encode(ctx, def)
                       : qp_full_tensor_name(ctx, qp_output(def->node));
    qp_push(ctx, &list->values, value);
    list->fresh++;
}
