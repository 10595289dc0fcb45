#include "lib/tensorflow/prepare/metagraph/export_copies.h"

/* Signatures */

/* Each signature has a function of its own, which only calls the endpoint. Empty for other nodes.
 */
static qp_str endpoint_of(const qp_graph *graph, const qp_node *call)
{
    qp_str name = qp_role_of(call) == QP_ROLE_CALL ? qp_attr_function(call, "f") : (qp_str){ 0 };
    const qp_function *wrapper = qp_map_get(&graph->functions_by_name, name);
    if (!wrapper || !qp_str_contains(name, QP_STR("signature_wrapper")))
        return (qp_str){ 0 };
    QP_EACH (def, wrapper->nodes)
        if (qp_op_table[qp_graph_op(graph, def->op_name)].role == QP_ROLE_CALL)
            return qp_attr_function(&(qp_node){ .wire = def->wire }, "f");
    return (qp_str){ 0 };
}

/* The same function may also be called on the variables of another model. */
static bool reads_same_variables(const qp_node *call, const qp_node *other)
{
    if (call->input_count != other->input_count)
        return false;
    for (uint32_t slot = 0; slot < call->input_count; slot++)
        if (qp_role_of(call->inputs[slot].node) != QP_ROLE_INPUT &&
            !qp_tensor_equal(call->inputs[slot], other->inputs[slot]))
            return false;
    return true;
}

bool qp_drop_repeated_signatures(qp_ctx *ctx, qp_graph *graph, const qp_index *index,
                                 qp_str outputs)
{
    const qp_bindings *bound = &graph->signature.outputs;
    const qp_node *chosen =
        bound->count ? qp_graph_find_tensor(graph, bound->items[0].tensor).node : NULL;
    qp_str endpoint = chosen ? endpoint_of(graph, chosen) : (qp_str){ 0 };
    if (!endpoint.size)
        return false;
    bool *stays = qp_new_array(ctx, bool, graph->nodes.count);
    stays[chosen->id] = true;
    for (qp_str name; qp_str_split(&outputs, ',', &name);) {
        const qp_node *named = qp_graph_find_tensor(graph, qp_str_trim(name)).node;
        if (named)
            stays[named->id] = true;
    }
    QP_EACH (each, index->order) {
        qp_node *call = *each;
        qp_poll(ctx);
        if (stays[call->id] || qp_readers(index, call).count ||
            !qp_str_equal(endpoint_of(graph, call), endpoint) ||
            !reads_same_variables(call, chosen))
            continue;
        for (uint32_t slot = 0; slot < call->input_count; slot++) {
            qp_node *input = call->inputs[slot].node;
            if (qp_role_of(input) == QP_ROLE_INPUT && qp_readers(index, input).count == 1)
                qp_graph_remove(ctx, graph, input, NULL);
        }
        qp_graph_remove(ctx, graph, call, NULL);
    }
    bool changed = graph->unswept > 0;
    qp_graph_sweep(ctx, graph);
    return changed;
}

/* Variables */

/* An unread op that reads a variable, or only asks whether it has a value. */
static bool is_idle(const qp_index *index, const qp_node *node)
{
    return (node->op == QP_OP_READ_VARIABLE || node->op == QP_OP_VAR_IS_INITIALIZED) &&
           qp_readers(index, node).count == 0;
}

/* The unread assignment that alone takes the value of this read, or NULL. */
static qp_node *copy_of(const qp_index *index, const qp_node *read)
{
    qp_edges readers = qp_readers(index, read);
    qp_node *reader = readers.count == 1 ? readers.items[0].reader : NULL;
    return read->op == QP_OP_READ_VARIABLE && reader && reader->op == QP_OP_ASSIGN_VARIABLE &&
                   qp_readers(index, reader).count == 0
               ? reader
               : NULL;
}

void qp_drop_valueless_variables(qp_ctx *ctx, qp_graph *graph, const qp_index *index)
{
    QP_EACH (each, index->order) {
        qp_node *variable = *each;
        if (variable->op != QP_OP_VAR_HANDLE ||
            QP_ANY(edge, qp_readers(index, variable),
                   !is_idle(index, edge->reader) && !copy_of(index, edge->reader)))
            continue;
        QP_EACH (edge, qp_readers(index, variable)) {
            if (edge->reader->removed)
                continue;
            qp_node *copy = copy_of(index, edge->reader);
            if (copy && !copy->removed)
                qp_graph_remove(ctx, graph, copy, NULL);
            qp_graph_remove(ctx, graph, edge->reader, NULL);
        }
        qp_graph_remove(ctx, graph, variable, NULL);
    }
    qp_graph_sweep(ctx, graph);
}
