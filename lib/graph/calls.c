#include "lib/graph/calls.h"

enum { FUNCTION_NAME = 1, LIST_FUNCTION = 9 };

typedef struct walk {
    qp_ctx *ctx;
    const qp_graph *graph;
    qp_map seen;
    qp_functions found;
} walk;

static void visit(walk *w, qp_str name)
{
    qp_function *function = qp_map_get(&w->graph->functions_by_name, name);
    void **slot = function && !function->removed ? qp_map_slot(w->ctx, &w->seen, name) : NULL;
    if (slot && !*slot) {
        *slot = function;
        qp_push(w->ctx, &w->found, function);
    }
}

static void visit_fields(walk *w, qp_str message, uint32_t number)
{
    for (qp_field field; qp_wire_next(&message, &field);)
        if (field.number == number)
            visit(w, qp_wire_find(field.bytes, FUNCTION_NAME).bytes);
}

static void visit_node(walk *w, qp_str op_name, qp_str wire)
{
    visit(w, op_name);
    for (qp_str name, value; qp_attr_next(&wire, QP_NODE_ATTR, &name, &value);) {
        visit_fields(w, value, QP_ATTR_FUNCTION);
        visit_fields(w, qp_wire_find(value, QP_ATTR_LIST).bytes, LIST_FUNCTION);
    }
}

qp_functions qp_called_functions(qp_ctx *ctx, const qp_graph *graph)
{
    walk w = { .ctx = ctx, .graph = graph };
    if (graph->functions.count == 0)
        return w.found;
    QP_EACH (node, graph->nodes)
        if ((*node)->op == QP_OP_UNKNOWN || qp_role_of(*node) == QP_ROLE_CALL)
            visit_node(&w, (*node)->op_name, (*node)->wire);
    for (size_t i = 0; i < w.found.count; i++) {
        const qp_function *function = w.found.items[i];
        QP_EACH (def, function->nodes)
            visit_node(&w, def->op_name, def->wire);
    }
    return w.found;
}
