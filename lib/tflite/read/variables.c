#include "lib/tflite/read/variables.h"

#include "lib/source/variables.h"

struct qp_lite_variable {
    qp_str name;
    size_t number;      /* which its handle holds */
    qp_ir_value *value; /* at this point of the run; NULL if it has none yet */
    bool is_assigned;   /* somewhere in the run */
    bool is_fresh;      /* `value` is not from before the run */
};

static qp_str option_of(const qp_lite_node *handle, int slot)
{
    return qp_flat_bytes(qp_flat_child(handle->table, OPERATOR_OPTIONS), slot);
}

static qp_str name_of(qp_ctx *ctx, const qp_lite_node *handle)
{
    qp_str container = option_of(handle, HANDLE_CONTAINER), name = option_of(handle, HANDLE_NAME);
    qp_spend(ctx, container.size + name.size);
    return container.size ? qp_concat(ctx, container, QP_STR("/"), name) : name;
}

/* The VAR_HANDLE whose result is a node's first operand, or NULL. */
static const qp_lite_node *handle_of(const qp_lite_node *node)
{
    const qp_lite_tensor *first = node->inputs.count ? node->inputs.items[0] : NULL;
    return first && first->producer && first->producer->code == QP_IR_VAR_HANDLE ? first->producer
                                                                                 : NULL;
}

/* Choosing nodes */

static bool calls_in_each_run(const qp_lite_node *node)
{
    return node->row && node->code != QP_IR_CALL_ONCE &&
           memchr(node->row->options, QP_FIELD_FIRST_GRAPH, sizeof node->row->options);
}

static bool is_read_elsewhere(qp_ctx *ctx, const qp_lite_model *model, const qp_lite_graph *graph)
{
    qp_spend(ctx, model->node_count);
    return QP_ANY(other, model->graphs,
                  other != graph && QP_ANY(node, other->nodes, node->code == QP_IR_READ_VARIABLE));
}

/* A loop or a branch may read or assign any variable. */
bool qp_lite_flag_assignments(qp_ctx *ctx, const qp_lite_model *model, const qp_lite_graph *graph,
                              bool *runs)
{
    qp_map read = { 0 };
    bool calls = false, reads_all = false, reads_any = false, has_more = false;
    QP_EACH (node, graph->nodes) {
        calls |= runs[node->id] && calls_in_each_run(node);
        if (!runs[node->id] || node->code != QP_IR_READ_VARIABLE)
            continue;
        reads_any = true;
        reads_all |= !handle_of(node);
        if (handle_of(node))
            qp_map_add(ctx, &read, name_of(ctx, handle_of(node)));
    }
    reads_all |= calls && is_read_elsewhere(ctx, model, graph);
    for (size_t id = 0; (reads_any || reads_all) && id < graph->nodes.count; id++) {
        const qp_lite_node *node = &graph->nodes.items[id];
        bool matters =
            node->code != QP_IR_ASSIGN_VARIABLE
                ? node->code == QP_IR_CALL_ONCE || calls_in_each_run(node)
                : reads_all || !handle_of(node) || qp_map_get(&read, name_of(ctx, handle_of(node)));
        has_more |= matters && !runs[id];
        runs[id] |= matters;
    }
    return has_more;
}

/* Translating */

static qp_lite_variable *variable_named(qp_lite_translator *t, const qp_lite_node *handle)
{
    qp_ctx *ctx = t->ir->ctx;
    qp_str name = name_of(ctx, handle);
    qp_lite_variable **slot = (qp_lite_variable **)qp_map_slot(ctx, &t->variables_by_name, name);
    if (!*slot) {
        *slot = qp_clone(ctx, (qp_lite_variable){ name, .number = t->variables.count });
        qp_push(ctx, &t->variables, *slot);
    }
    return *slot;
}

void qp_lite_expect_assignment(qp_lite_translator *t, const qp_lite_node *node)
{
    if (node->code == QP_IR_ASSIGN_VARIABLE && handle_of(node))
        variable_named(t, handle_of(node))->is_assigned = true;
}

static qp_lite_variable *variable_of(qp_lite_call *c)
{
    double number = -1;
    qp_ir_is_scalar(qp_lite_in(c, 0), &number);
    qp_ir_require(c->ir,
                  c->node->inputs.items[0]->type == RESOURCE_TYPE && number >= 0 &&
                      number < (double)c->translator->variables.count,
                  "its first operand is not the handle of a variable");
    return c->translator->variables.items[(size_t)number];
}

qp_ir_value *qp_lite_call_once(qp_lite_call *c)
{
    qp_lite_translator *t = c->translator;
    qp_ir_require(c->ir, !t->depth && !t->has_used_variables,
                  "it does not come before every other use of a variable");
    t->initializes = true;
    qp_lite_call_graph(c, QP_FIELD_FIRST_GRAPH, (qp_ir_values){ 0 });
    t->initializes = false;
    return NULL;
}

qp_ir_value *qp_lite_var_handle(qp_lite_call *c)
{
    return qp_ir_scalar(c->ir, QP_INT32, (double)variable_named(c->translator, c->node)->number);
}

qp_ir_value *qp_lite_read_variable(qp_lite_call *c)
{
    qp_lite_translator *t = c->translator;
    qp_lite_variable *v = variable_of(c);
    qp_ir_require(c->ir, v->value, "it reads a variable that has no first value");
    t->has_used_variables |= !t->initializes;
    if (t->initializes || !v->is_assigned || v->is_fresh)
        return v->value;
    v->is_fresh = true;
    qp_push(c->ir->ctx, &t->states, v);
    return v->value = qp_open_variable(c->ir, v->name, v->value);
}

qp_ir_value *qp_lite_assign_variable(qp_lite_call *c)
{
    qp_lite_translator *t = c->translator;
    qp_lite_variable *v = variable_of(c);
    v->value = qp_lite_in(c, 1);
    if (t->initializes) {
        qp_ir_require(c->ir, v->value->data,
                      "it gives a variable a first value that is no constant");
        return NULL;
    }
    qp_ir_require(c->ir, !t->depth && v->is_assigned, "it assigns in or after a loop or a branch");
    v->is_fresh = t->has_used_variables = true;
    return NULL;
}

void qp_lite_close_variables(qp_lite_translator *t)
{
    for (size_t i = 0; i < t->states.count; i++)
        qp_close_variable(t->ir, i, t->states.items[i]->value);
}
