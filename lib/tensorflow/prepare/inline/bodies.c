#include "lib/tensorflow/prepare/inline/bodies.h"

#include <sys/param.h>

#include "lib/tensorflow/graph/index.h"
#include "lib/tensorflow/recognize/training_mode.h"

/* Reading a body */

static void obstruct(qp_ctx *ctx, qp_body *body, const char *what, qp_str name)
{
    if (!body->obstacle.size)
        body->obstacle = qp_format(ctx, "%s \"%.*s\"", what, QP_SHOW(name));
}

static int64_t first_port(const qp_library *library, const qp_node *node, qp_str argument)
{
    const qp_function *callee = qp_map_get(&library->graph->functions_by_name, node->op_name);
    if (!callee)
        return qp_op_outputs_port(library->ctx, &library->op_outputs, node, argument);
    qp_spend(library->ctx, callee->results.count);
    QP_EACH (result, callee->results)
        if (qp_str_equal(result->name, argument))
            return result - callee->results.items;
    return -1;
}

/* From "argument", "^node" or "node:output:index". */
static qp_tensor find_tensor(qp_library *library, qp_body *body, qp_str text)
{
    qp_tensor tensor;
    qp_str output = qp_name_split(text, &tensor.port), name = { 0 };
    bool indexed = output.size < text.size;
    qp_str_split(&output, ':', &name);
    tensor.node = qp_graph_find(&body->graph, name);
    if (tensor.node && tensor.port == QP_CONTROL)
        return tensor;
    if (tensor.node && tensor.node->id < body->function->arguments.count) {
        if (tensor.port == 0 && output.size == 0)
            return tensor;
    } else if (tensor.node && indexed) {
        int64_t first = first_port(library, tensor.node, output);
        if (first >= 0 && first + tensor.port <= INT32_MAX)
            return (qp_tensor){ tensor.node, (int32_t)first + tensor.port };
    }
    obstruct(library->ctx, body, "nothing tells which tensor is", text);
    return (qp_tensor){ 0 };
}

static void add_node(qp_library *library, qp_body *body, const qp_node_def *def)
{
    if (qp_graph_add_def(library->ctx, &body->graph, def->name, def)->edited)
        obstruct(library->ctx, body, "it has two nodes named", def->name);
    if (!qp_is_node_name(def->name) || !qp_is_op_name(def->op_name))
        obstruct(library->ctx, body, "it has a bad name or op at", def->name);
}

static void connect(qp_library *library, qp_body *body, qp_node *node, const qp_node_def *def,
                    qp_tensors *inputs)
{
    inputs->count = 0;
    QP_EACH (input, def->inputs)
        qp_push(library->ctx, inputs, find_tensor(library, body, *input));
    qp_node_set_inputs(library->ctx, node, inputs->items, inputs->count);
    if (node->input_count < qp_info(node)->arity)
        obstruct(library->ctx, body, "inputs are missing at", node->name);
    /* Colocations name nodes of the function, or of the graph in which it was traced. */
    qp_attr_delete(library->ctx, node, "_class");
    body->has_switches |= qp_is_switch(node);
}

static void list_parameters(qp_ctx *ctx, qp_body *body, const qp_node *node)
{
    qp_str name, value;
    for (qp_str rest = node->wire; qp_attr_next(&rest, QP_NODE_ATTR, &name, &value);) {
        qp_str passed = qp_wire_bytes(value, QP_ATTR_FUNCTION);
        do {
            qp_field parameter = qp_wire_find(value, QP_ATTR_PLACEHOLDER);
            if (parameter.number)
                qp_push(ctx, &body->parameters, parameter.bytes);
        } while (qp_attr_next(&passed, QP_FUNCTION_ATTR, &name, &value));
    }
}

/* Older functions have no control results, and run every node that may have an effect. */
static void list_effects(qp_ctx *ctx, qp_body *body)
{
    QP_EACH (name, body->function->control_results) {
        qp_node *node = qp_graph_find(&body->graph, *name);
        if (node)
            qp_push(ctx, &body->effects, node);
        else
            obstruct(ctx, body, "it lacks its control result", *name);
    }
    if (body->function->control_results.count || body->obstacle.size)
        return;
    bool *needed = qp_mark_ancestors(ctx, &body->graph, body->results);
    QP_EACH (node, body->graph.nodes)
        if (!needed[(*node)->id] && qp_role_of(*node) == QP_ROLE_UPKEEP)
            qp_push(ctx, &body->effects, *node);
}

static void read_body(qp_library *library, qp_body *body)
{
    const qp_function *function = body->function;
    body->graph.ops_by_name = library->graph->ops_by_name;
    QP_EACH (argument, function->arguments)
        add_node(library, body,
                 &(qp_node_def){ .name = argument->name, .op_name = QP_STR("Placeholder") });
    QP_EACH (def, function->nodes)
        add_node(library, body, def);

    qp_tensors inputs = { 0 };
    size_t next = function->arguments.count;
    QP_EACH (def, function->nodes) {
        qp_node *node = body->graph.nodes.items[next++];
        connect(library, body, node, def, &inputs);
        list_parameters(library->ctx, body, node);
    }
    QP_EACH (result, function->results) {
        qp_tensor tensor = find_tensor(library, body, result->source);
        if (tensor.port == QP_CONTROL)
            obstruct(library->ctx, body, "it returns", result->source);
        qp_push(library->ctx, &body->results, tensor);
    }
    list_effects(library->ctx, body);
}

/* Finding what a node runs */

bool qp_is_call(const qp_graph *graph, const qp_node *node)
{
    return qp_is(node, QP_OP_CALL) ||
           (node->op == QP_OP_UNKNOWN && qp_map_get(&graph->functions_by_name, node->op_name));
}

static qp_strs callee_names(qp_library *library, const qp_node *node)
{
    qp_strs names = { 0 };
    if (qp_is_call(library->graph, node)) {
        qp_push(library->ctx, &names, node->op ? qp_attr_function(node, "f") : node->op_name);
    } else if (qp_info(node)->functions[0]) {
        for (size_t i = 0; i < 2; i++)
            qp_push(library->ctx, &names, qp_attr_function(node, qp_info(node)->functions[i]));
    } else if (qp_is(node, QP_OP_CASE)) {
        qp_str list = qp_wire_bytes(qp_attr_find(node, "branches"), QP_ATTR_LIST);
        for (qp_field branch; qp_wire_next(&list, &branch);)
            qp_push(library->ctx, &names, qp_wire_bytes(branch.bytes, QP_FUNCTION_NAME));
    }
    return names;
}

static qp_bodies find_callees(qp_library *library, const qp_node *node)
{
    qp_bodies callees = { 0 };
    qp_strs names = callee_names(library, node);
    QP_EACH (name, names) {
        const qp_function *function = qp_map_get(&library->graph->functions_by_name, *name);
        if (!function)
            return (qp_bodies){ 0 };
        void **slot = qp_map_slot(library->ctx, &library->bodies, *name);
        if (!*slot)
            *slot = qp_clone(library->ctx, (qp_body){ .function = function });
        qp_push(library->ctx, &callees, *slot);
    }
    return callees;
}

/* Measuring */

typedef struct visit {
    qp_body *body;
    qp_bodies callees; /* of all its nodes */
    size_t next;
} visit;

static visit open_body(qp_library *library, qp_body *body)
{
    visit opened = { .body = body };
    if (!library->op_outputs.entries.count)
        library->op_outputs = qp_op_outputs_read(library->ctx, library->graph);
    read_body(library, body);
    body->state = QP_BODY_OPEN;
    body->size = body->function->nodes.count + 1;
    QP_EACH (node, body->graph.nodes) {
        if (qp_role_of(*node) == QP_ROLE_LAYER)
            body->contents |= QP_HOLDS_LAYER;
        if (!body->obstacle.size && qp_is_training_op(*node))
            body->contents |= QP_HOLDS_TRAINING_OP;
        qp_bodies callees = find_callees(library, *node);
        QP_EACH (callee, callees)
            qp_push(library->ctx, &opened.callees, *callee);
    }
    return opened;
}

static void measure(qp_library *library, qp_body *root)
{
    QP_VEC(visit) path = { 0 };
    if (root->state == QP_BODY_NEW)
        qp_push(library->ctx, &path, open_body(library, root));
    while (path.count) {
        visit *top = &path.items[path.count - 1];
        if (top->next == top->callees.count) {
            qp_pop(path).body->state = QP_BODY_MEASURED;
            continue;
        }
        qp_body *callee = top->callees.items[top->next];
        if (callee->state == QP_BODY_OPEN)
            qp_fail_with_remedy(library->ctx, QP_ERR_UNSUPPORTED_GRAPH,
                                QP_ADVICE("Write it as a loop"),
                                "function \"%.*s\" is recursive, so it cannot be inlined",
                                QP_SHOW(callee->function->name));
        if (callee->state == QP_BODY_NEW) {
            qp_push(library->ctx, &path, open_body(library, callee));
            continue;
        }
        uint64_t limit = MIN(library->ctx->limits[QP_LIMIT_NODES], (uint64_t)INT32_MAX);
        top->body->size = MIN(top->body->size + callee->size, limit + 1);
        top->body->contents |= callee->contents;
        top->next++;
    }
}

qp_bodies qp_library_callees(qp_library *library, const qp_node *node)
{
    qp_bodies callees = find_callees(library, node);
    QP_EACH (callee, callees)
        measure(library, *callee);
    return callees;
}
