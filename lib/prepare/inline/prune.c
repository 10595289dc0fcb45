/* Removes nodes and functions that are not needed. */
#include "lib/prepare/passes.h"

void qp_keep_nodes(qp_ctx *ctx, qp_graph *graph, const bool *kept)
{
    QP_EACH (node, graph->nodes)
        if (!kept[(*node)->id])
            qp_graph_remove(ctx, graph, *node, NULL);
    qp_graph_sweep(ctx, graph);
}

/* Functions count as removed until something names them. */
typedef struct collector {
    qp_ctx *ctx;
    const qp_graph *graph;
    QP_VEC(qp_function *) unread;
    qp_strs values;
} collector;

static void keep_function(collector *c, qp_str name)
{
    qp_function *function = qp_map_get(&c->graph->functions_by_name, name);
    if (function && function->removed) {
        function->removed = false;
        qp_push(c->ctx, &c->unread, function);
    }
}

static void add_values(collector *c, qp_str message, uint32_t number)
{
    for (qp_str name, value; qp_attr_next(&message, number, &name, &value);)
        qp_push(c->ctx, &c->values, value);
}

/* An attribute may name a function or a list of them, each with attributes of its own. */
static void keep_named_by(collector *c, qp_str op_name, qp_str node_def)
{
    enum { LIST_FUNCTION = 9 };
    keep_function(c, op_name);
    add_values(c, node_def, QP_NODE_ATTR);
    while (c->values.count) {
        qp_str value = qp_pop(c->values), list = qp_wire_find(value, QP_ATTR_LIST).bytes;
        qp_field function = qp_wire_find(value, QP_ATTR_FUNCTION);
        for (bool named = function.number; named || qp_wire_next(&list, &function); named = false) {
            if (named || function.number == LIST_FUNCTION) {
                keep_function(c, qp_wire_find(function.bytes, QP_FUNCTION_NAME).bytes);
                add_values(c, function.bytes, QP_FUNCTION_ATTR);
            }
        }
    }
}

void qp_prune_functions(qp_ctx *ctx, qp_graph *graph)
{
    if (!graph->functions.count)
        return;
    collector c = { .ctx = ctx, .graph = graph };
    QP_EACH (function, graph->functions)
        (*function)->removed = true;
    QP_EACH (node, graph->nodes) {
        for (const qp_attr *attr = (*node)->attrs; attr; attr = attr->next)
            qp_push(ctx, &c.values, attr->value);
        keep_named_by(&c, (*node)->op_name, (*node)->wire);
    }
    while (c.unread.count) {
        const qp_function *function = qp_pop(c.unread);
        keep_function(&c, function->gradient);
        QP_EACH (def, function->nodes)
            keep_named_by(&c, def->op_name, def->wire);
    }
}
