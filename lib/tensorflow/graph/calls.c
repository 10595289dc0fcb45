#include "lib/tensorflow/graph/calls.h"

enum { LIST_FUNCTION = 9 };

typedef struct walk {
    qp_ctx *ctx;
    const qp_graph *graph;
    qp_map seen; /* by name */
    qp_functions found;
    qp_strs values; /* of attributes, still to be searched */
} walk;

static void visit(walk *w, qp_str name)
{
    qp_function *function = qp_map_get(&w->graph->functions_by_name, name);
    if (function && !function->removed && qp_map_add(w->ctx, &w->seen, name))
        qp_push(w->ctx, &w->found, function);
}

static void add_values(walk *w, qp_str message, uint32_t number)
{
    for (qp_str name, value; qp_attr_next(&message, number, &name, &value);)
        qp_push(w->ctx, &w->values, value);
}

/* A function that an attribute names may have attributes of its own, which name further ones. */
static void visit_fields(walk *w, qp_str message, uint32_t number)
{
    QP_EACH_FIELD (field, message, number) {
        visit(w, qp_wire_bytes(field.bytes, QP_FUNCTION_NAME));
        add_values(w, field.bytes, QP_FUNCTION_ATTR);
    }
}

static void visit_node(walk *w, qp_str op_name, qp_str wire, const qp_attr *attrs)
{
    qp_spend(w->ctx, wire.size);
    visit(w, op_name);
    add_values(w, wire, QP_NODE_ATTR);
    for (; attrs; attrs = attrs->next)
        qp_push(w->ctx, &w->values, attrs->value);
    for (size_t i = 0; i < w->values.count; i++) {
        visit_fields(w, w->values.items[i], QP_ATTR_FUNCTION);
        visit_fields(w, qp_wire_bytes(w->values.items[i], QP_ATTR_LIST), LIST_FUNCTION);
    }
    w->values.count = 0;
}

static walk walk_functions(qp_ctx *ctx, const qp_graph *graph, bool with_gradients)
{
    walk w = { .ctx = ctx, .graph = graph };
    if (graph->functions.count == 0)
        return w;
    QP_EACH (node, graph->nodes)
        if ((*node)->op == QP_OP_UNKNOWN || qp_role_of(*node) == QP_ROLE_CALL)
            visit_node(&w, (*node)->op_name, (*node)->wire, (*node)->attrs);
    for (size_t i = 0; i < w.found.count; i++) {
        const qp_function *function = w.found.items[i];
        if (with_gradients)
            visit(&w, function->gradient);
        QP_EACH (def, function->nodes)
            visit_node(&w, def->op_name, def->wire, NULL);
    }
    return w;
}

qp_functions qp_called_functions(qp_ctx *ctx, const qp_graph *graph)
{
    return walk_functions(ctx, graph, false).found;
}

void qp_prune_functions(qp_ctx *ctx, qp_graph *graph)
{
    walk used = walk_functions(ctx, graph, true);
    QP_EACH (function, graph->functions)
        (*function)->removed = !qp_map_get(&used.seen, (*function)->name);
}
