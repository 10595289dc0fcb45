/* Takes each node's name, op, device and inputs off the wire. Attributes stay where they are. */
#include "lib/tensorflow/codec/graph_def_read.h"
#include "lib/tensorflow/codec/fields.h"

enum { MOST_ATTRIBUTES = 256 };
enum { VERSIONS_PRODUCER = 1 };

/* Counts the inputs, but does not list them. */
static qp_node_def scan_node(qp_ctx *ctx, qp_str wire, uint32_t *input_count)
{
    qp_node_def def = { .wire = wire };
    size_t attributes = 0;
    *input_count = 0;
    for (qp_field field; qp_wire_next(&wire, &field);) {
        if (field.number < QP_NODE_ATTR && field.whole.data == def.wire.data + def.head &&
            field.whole.size < UINT32_MAX - def.head)
            def.head += (uint32_t)field.whole.size;
        if (field.number == QP_NODE_INPUT)
            ++*input_count;
        else if (field.number == QP_NODE_NAME)
            def.name = field.bytes;
        else if (field.number == QP_NODE_OP)
            def.op_name = field.bytes;
        else if (field.number == QP_NODE_DEVICE)
            def.device = field.bytes;
        else
            attributes++;
    }
    /* Each read of an attribute scans them all. No op of TensorFlow's comes near the limit. */
    if (attributes > MOST_ATTRIBUTES)
        qp_fail(ctx, QP_ERR_LIMIT_EXCEEDED, "node \"%.*s\" passes the limit of %d attributes",
                QP_SHOW(def.name), MOST_ATTRIBUTES);
    return def;
}

static void add_node(qp_ctx *ctx, qp_graph *graph, qp_str wire)
{
    uint32_t input_count;
    qp_node_def def = scan_node(ctx, wire, &input_count);
    if (def.name.size == 0)
        qp_fail(ctx, QP_ERR_INVALID_MODEL,
                "node %zu has no name: the file is damaged, or is not a TensorFlow graph",
                graph->nodes.count + 1);
    qp_node *node = qp_graph_add_def(ctx, graph, def.name, &def);
    if (node->edited) {
        node->name = def.name;
        qp_blame(ctx, qp_graph_find(graph, def.name));
        qp_blame(ctx, node);
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_GRAPH,
                            QP_ADVICE("Give each node a name of its own"),
                            "duplicate node name \"%.*s\"", QP_SHOW(def.name));
    }
    if (!qp_is_node_name(def.name)) {
        qp_blame(ctx, node);
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_GRAPH, QP_ADVICE("Rename it"),
                            "node \"%.*s\": a name cannot start with \"^\" or end like \":0\"",
                            QP_SHOW(def.name));
    }
    if (!qp_is_op_name(def.op_name)) {
        qp_blame(ctx, node);
        qp_fail(ctx, QP_ERR_INVALID_GRAPH, "node \"%.*s\" has no op", QP_SHOW(def.name));
    }
    node->input_count = input_count;
}

static void connect_node(qp_ctx *ctx, const qp_graph *graph, qp_node *node)
{
    uint32_t count = node->input_count;
    bool in_order = true;
    qp_str rest = node->wire;
    qp_field field;
    node->inputs = qp_alloc_raw(ctx, count * sizeof *node->inputs);
    for (uint32_t slot = 0; slot < count && qp_wire_next_of(&rest, QP_NODE_INPUT, &field); slot++) {
        qp_tensor input = node->inputs[slot] = qp_graph_find_tensor(graph, field.bytes);
        if (!input.node) {
            qp_blame(ctx, node);
            qp_fail_with_remedy(ctx, QP_ERR_INVALID_GRAPH, QP_ADVICE("Export the whole graph"),
                                "node \"%.*s\": input \"%.*s\" does not exist", QP_SHOW(node->name),
                                QP_SHOW(field.bytes));
        }
        if (input.port == QP_CONTROL)
            node->control_count++;
        else if (node->control_count)
            in_order = false;
    }
    node->input_count -= node->control_count;
    if (!in_order)
        qp_node_set_inputs(ctx, node, node->inputs, count);
}

static qp_argument read_argument(qp_str wire)
{
    return (qp_argument){ .name = qp_wire_bytes(wire, QP_ARGUMENT_NAME),
                          .dtype =
                              (qp_dtype)(qp_wire_find(wire, QP_ARGUMENT_TYPE).value & 0xffff) };
}

static void read_results(qp_ctx *ctx, qp_function *function, qp_str signature)
{
    qp_map by_name = { 0 };
    QP_EACH_FIELD (field, signature, QP_OP_DEF_OUTPUT)
        qp_push(ctx, &function->results, read_argument(field.bytes));
    QP_EACH (result, function->results)
        *qp_map_slot(ctx, &by_name, result->name) = result;
    QP_EACH_FIELD (entry, function->wire, QP_FUNCTION_RETURN) {
        qp_argument *result = qp_map_get(&by_name, qp_wire_bytes(entry.bytes, QP_ENTRY_KEY));
        if (result)
            result->source = qp_wire_bytes(entry.bytes, QP_ENTRY_VALUE);
    }
    QP_EACH_FIELD (entry, function->wire, QP_FUNCTION_CONTROL_RETURN)
        qp_push(ctx, &function->control_results, qp_wire_bytes(entry.bytes, QP_ENTRY_VALUE));
}

static void add_function(qp_ctx *ctx, qp_graph *graph, qp_str wire)
{
    qp_str signature = qp_wire_bytes(wire, QP_FUNCTION_SIGNATURE);
    qp_function *function = qp_clone(
        ctx, (qp_function){ .name = qp_wire_bytes(signature, QP_OP_DEF_NAME), .wire = wire });
    QP_EACH_FIELD (field, signature, QP_OP_DEF_INPUT)
        qp_push(ctx, &function->arguments, read_argument(field.bytes));
    read_results(ctx, function, signature);
    QP_EACH_FIELD (field, wire, QP_FUNCTION_NODE) {
        uint32_t input_count;
        qp_node_def def = scan_node(ctx, field.bytes, &input_count);
        qp_reserve(ctx, &def.inputs, input_count);
        QP_EACH_FIELD (input, field.bytes, QP_NODE_INPUT)
            qp_push(ctx, &def.inputs, input.bytes);
        qp_push(ctx, &function->nodes, def);
    }

    /* TensorFlow lets a library repeat a function. */
    void **slot = qp_map_slot(ctx, &graph->functions_by_name, function->name);
    if (!*slot) {
        *slot = function;
        qp_push(ctx, &graph->functions, function);
    }
}

static void read_library(qp_ctx *ctx, qp_graph *graph, qp_str library, qp_graph_extras *extras)
{
    const qp_str whole = library;
    extras->has_library = true;
    for (qp_field field; qp_wire_next(&library, &field);) {
        if (field.number == QP_LIBRARY_FUNCTION)
            add_function(ctx, graph, field.bytes);
        else
            qp_push(ctx, &extras->of_library, field.whole);
    }
    enum { OF_FUNCTION = 1, GRADIENT };
    QP_EACH_FIELD (field, whole, QP_LIBRARY_GRADIENT) {
        qp_function *function =
            qp_map_get(&graph->functions_by_name, qp_wire_bytes(field.bytes, OF_FUNCTION));
        if (function)
            function->gradient = qp_wire_bytes(field.bytes, GRADIENT);
    }
}

qp_graph *qp_graph_def_read(qp_ctx *ctx, qp_str graph_def, qp_graph_extras *extras)
{
    size_t count = 0;
    QP_EACH_FIELD (field, graph_def, QP_GRAPH_NODE)
        count += count < ctx->limits[QP_LIMIT_NODES];
    if (count == 0)
        qp_fail_with_remedy(
            ctx, QP_ERR_INVALID_MODEL, QP_ADVICE("Export it again"),
            "the model has no nodes: it was cut short, or exported from an empty graph");

    qp_graph *graph = qp_graph_new(ctx);
    qp_graph_reserve(ctx, graph, count);
    for (qp_field field; qp_wire_next(&graph_def, &field);) {
        if (field.number == QP_GRAPH_NODE)
            add_node(ctx, graph, field.bytes);
        else if (field.number == QP_GRAPH_LIBRARY)
            read_library(ctx, graph, field.bytes, extras);
        else
            qp_push(ctx, &extras->of_graph, field.whole);
        if (field.number == QP_GRAPH_VERSIONS)
            graph->producer = (int32_t)qp_wire_find(field.bytes, VERSIONS_PRODUCER).value;
    }
    QP_EACH (node, graph->nodes)
        connect_node(ctx, graph, *node);
    return graph;
}
