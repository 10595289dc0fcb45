#include "lib/onnx/model.h"

#include "lib/formats/protobuf/schema.h"
#include "lib/onnx/node_names.h"
#include "proto/onnx.pb-c.h"

#include <inttypes.h>

/* Field numbers. proto/onnx.proto has the messages. */
enum { MODEL_GRAPH = 7, MODEL_OPSET, MODEL_FUNCTION = 25 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT, GRAPH_VALUE_INFO };
enum { FUNCTION_NAME = 1, FUNCTION_INPUT = 4, FUNCTION_OUTPUT, FUNCTION_NODE = 7 };
enum { FUNCTION_OPSET = 9, FUNCTION_DOMAIN, FUNCTION_DEFAULT, FUNCTION_OVERLOAD = 13 };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OP, NODE_ATTRIBUTE };
enum { NODE_DOMAIN = 7, NODE_OVERLOAD, NODE_METADATA };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_GRAPH = 6, ATTRIBUTE_REFERENCE = 21 };
enum { INFO_NAME = 1, INFO_TYPE, TENSOR_NAME = 8 };

/* Order */

typedef struct visit {
    const qp_onnx_node *node;
    size_t next; /* of its reads */
} visit;

qp_onnx_nodes qp_onnx_order(qp_ctx *ctx, const qp_onnx_graph *graph, qp_strs outputs,
                            const qp_map *fed, qp_strs *sources)
{
    enum { UNSEEN, OPEN, ORDERED };
    uint8_t *states = qp_new_array(ctx, uint8_t, graph->nodes.count);
    const qp_onnx_node root = { .reads = outputs };
    qp_onnx_nodes order = { 0 };
    qp_map listed = { 0 };
    QP_VEC(visit) path = { 0 };
    qp_push(ctx, &path, (visit){ &root, 0 });
    while (path.count > 1 || path.items[0].next < outputs.count) {
        visit *v = &path.items[path.count - 1];
        if (v->next == v->node->reads.count) {
            states[v->node->id] = ORDERED;
            qp_push(ctx, &order, qp_pop(path).node);
            continue;
        }
        qp_str name = v->node->reads.items[v->next++];
        bool is_fed = qp_map_get(fed, name);
        const qp_onnx_node *producer = is_fed ? NULL : qp_map_get(&graph->producers, name);
        qp_spend(ctx, name.size);
        if (producer && states[producer->id] == OPEN)
            qp_fail(ctx, QP_ERR_INVALID_GRAPH, "the graph has a cycle through the node \"%.*s\"",
                    QP_SHOW(producer->name));
        if (producer && states[producer->id] == UNSEEN) {
            states[producer->id] = OPEN;
            qp_push(ctx, &path, (visit){ producer, 0 });
        }
        if (!producer && (is_fed || !qp_map_get(&graph->initializers, name)))
            qp_add_once(ctx, sources, &listed, name);
    }
    return order;
}

static void order_inner_graph(qp_ctx *ctx, qp_onnx_graph *graph)
{
    qp_map inputs = { 0 };
    qp_strs sources = { 0 };
    QP_EACH (name, graph->inputs)
        *qp_map_slot(ctx, &inputs, *name) = name;
    graph->order = qp_onnx_order(ctx, graph, graph->outputs, &inputs, &sources);
    QP_EACH (name, sources)
        if (!qp_map_get(&inputs, *name))
            qp_push(ctx, &graph->captures, *name);
}

/* Reading */

typedef struct reader {
    qp_ctx *ctx;
    uint64_t nodes; /* so far, in all graphs */
} reader;

static void read_graph(reader *r, qp_str bytes, qp_onnx_graph *graph);

static bool is_own_domain(qp_str domain)
{
    return !domain.size || qp_str_is(domain, "ai.onnx");
}

static qp_str full_op_name(qp_ctx *ctx, qp_str domain, qp_str name, qp_str overload)
{
    name = overload.size ? qp_concat(ctx, name, QP_STR(":"), overload) : name;
    return is_own_domain(domain) ? name : qp_concat(ctx, domain, QP_STR("."), name);
}

static qp_strs read_names(qp_ctx *ctx, qp_str message, uint32_t number)
{
    qp_strs names = { 0 };
    QP_EACH_FIELD (name, message, number)
        qp_push(ctx, &names, name.bytes);
    return names;
}

/* NOLINTNEXTLINE(misc-no-recursion): the nesting limit bounds it */
static qp_onnx_attributes read_attributes(reader *r, qp_str message, uint32_t number)
{
    qp_onnx_attributes attributes = { 0 };
    QP_EACH_FIELD (field, message, number) {
        qp_field inner = qp_wire_find(field.bytes, ATTRIBUTE_GRAPH);
        qp_onnx_graph *graph = inner.number ? qp_new(r->ctx, qp_onnx_graph) : NULL;
        if (graph) {
            read_graph(r, inner.bytes, graph);
            order_inner_graph(r->ctx, graph);
        }
        qp_push(r->ctx, &attributes,
                (qp_onnx_attribute){ qp_wire_bytes(field.bytes, ATTRIBUTE_NAME), field.bytes,
                                     qp_wire_bytes(field.bytes, ATTRIBUTE_REFERENCE), graph });
    }
    return attributes;
}

static void define(qp_ctx *ctx, qp_onnx_graph *graph, qp_map *map, qp_str name, void *definition)
{
    if (qp_map_get(&graph->producers, name) || qp_map_get(&graph->initializers, name))
        qp_fail(ctx, QP_ERR_INVALID_GRAPH, "the graph defines the tensor \"%.*s\" twice",
                QP_SHOW(name));
    *qp_map_slot(ctx, map, name) = definition;
}

/* NOLINTNEXTLINE(misc-no-recursion): the nesting limit bounds it */
static void read_node(reader *r, qp_str bytes, qp_onnx_graph *graph)
{
    qp_ctx *ctx = r->ctx;
    if (++r->nodes > ctx->limits[QP_LIMIT_NODES])
        qp_fail_with_remedy(ctx, QP_ERR_LIMIT_EXCEEDED, QP_ADVICE("Raise the limit (--max-nodes)"),
                            "the model passes the limit of %" PRIu64 " nodes",
                            ctx->limits[QP_LIMIT_NODES]);
    qp_onnx_node *node = qp_new(ctx, qp_onnx_node);
    node->id = (uint32_t)graph->nodes.count;
    node->name = qp_wire_bytes(bytes, NODE_NAME);
    node->op_name =
        full_op_name(ctx, qp_wire_bytes(bytes, NODE_DOMAIN), qp_wire_bytes(bytes, NODE_OP),
                     qp_wire_bytes(bytes, NODE_OVERLOAD));
    qp_str scopes = { 0 };
    QP_EACH_FIELD (entry, bytes, NODE_METADATA)
        if (qp_str_is(qp_wire_bytes(entry.bytes, QP_ENTRY_KEY), "pkg.torch.onnx.name_scopes"))
            scopes = qp_wire_bytes(entry.bytes, QP_ENTRY_VALUE);
    node->inputs = read_names(ctx, bytes, NODE_INPUT);
    node->outputs = read_names(ctx, bytes, NODE_OUTPUT);
    node->attributes = read_attributes(r, bytes, NODE_ATTRIBUTE);
    QP_EACH (name, node->inputs)
        if (name->size)
            qp_push(ctx, &node->reads, *name);
    QP_EACH (attribute, node->attributes)
        for (size_t i = 0; attribute->graph && i < attribute->graph->captures.count; i++)
            qp_push(ctx, &node->reads, attribute->graph->captures.items[i]);
    QP_EACH (name, node->outputs) {
        node->name = node->name.size ? node->name : *name;
        if (name->size)
            define(ctx, graph, &graph->producers, *name, node);
    }
    node->name = qp_onnx_node_name(ctx, node->name, scopes,
                                   node->inputs.count > 1 ? node->inputs.items[1] : (qp_str){ 0 });
    qp_push(ctx, &graph->nodes, node);
}

static qp_str *kept(qp_ctx *ctx, qp_str bytes)
{
    qp_str *copy = qp_new(ctx, qp_str);
    *copy = bytes;
    return copy;
}

static qp_strs read_value_infos(qp_ctx *ctx, qp_str bytes, uint32_t number, qp_onnx_graph *graph)
{
    qp_strs names = { 0 };
    QP_EACH_FIELD (info, bytes, number) {
        qp_str name = qp_wire_bytes(info.bytes, INFO_NAME);
        qp_str *type = kept(ctx, qp_wire_bytes(info.bytes, INFO_TYPE));
        *qp_map_slot(ctx, &graph->types, name) = type;
        qp_push(ctx, &names, name);
    }
    return names;
}

/* NOLINTNEXTLINE(misc-no-recursion): the nesting limit bounds it */
static void read_graph(reader *r, qp_str bytes, qp_onnx_graph *graph)
{
    qp_ctx *ctx = r->ctx;
    QP_EACH_FIELD (tensor, bytes, GRAPH_INITIALIZER)
        define(ctx, graph, &graph->initializers, qp_wire_bytes(tensor.bytes, TENSOR_NAME),
               kept(ctx, tensor.bytes));
    QP_EACH_FIELD (node, bytes, GRAPH_NODE)
        read_node(r, node.bytes, graph);
    read_value_infos(ctx, bytes, GRAPH_VALUE_INFO, graph);
    graph->outputs = read_value_infos(ctx, bytes, GRAPH_OUTPUT, graph);
    /* Older files list their weights among the inputs. */
    qp_strs inputs = read_value_infos(ctx, bytes, GRAPH_INPUT, graph);
    QP_EACH (name, inputs)
        if (!qp_map_get(&graph->initializers, *name))
            qp_push(ctx, &graph->inputs, *name);
}

/* Some files list ONNX's own domain twice. As in ONNX Runtime, the last counts. */
static int64_t read_opset(qp_ctx *ctx, qp_str message, uint32_t number, int64_t opset)
{
    QP_EACH_FIELD (entry, message, number)
        if (is_own_domain(qp_wire_bytes(entry.bytes, OPSET_DOMAIN)))
            opset = (int64_t)qp_wire_find(entry.bytes, OPSET_VERSION).value;
    if (!opset)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_MODEL, QP_ADVICE("Copy or export the file again"),
                            "the ONNX model names no opset, so it may be cut short");
    if (opset < QP_ONNX_OLDEST_OPSET || opset > QP_ONNX_NEWEST_OPSET)
        qp_fail_with_remedy(
            ctx, QP_ERR_UNSUPPORTED_GRAPH,
            QP_ADVICE("Export it with one of those, or convert it with onnx.version_converter"),
            "the model has opset %" PRId64 ", and quantd reads ONNX's opsets %d to %d", opset,
            QP_ONNX_OLDEST_OPSET, QP_ONNX_NEWEST_OPSET);
    return opset;
}

static void read_function(reader *r, qp_str bytes, qp_onnx_model *model)
{
    qp_ctx *ctx = r->ctx;
    qp_onnx_graph *graph = qp_new(ctx, qp_onnx_graph);
    graph->opset = read_opset(ctx, bytes, FUNCTION_OPSET, model->graph.opset);
    graph->inputs = read_names(ctx, bytes, FUNCTION_INPUT);
    graph->outputs = read_names(ctx, bytes, FUNCTION_OUTPUT);
    graph->defaults = read_attributes(r, bytes, FUNCTION_DEFAULT);
    QP_EACH_FIELD (node, bytes, FUNCTION_NODE)
        read_node(r, node.bytes, graph);
    order_inner_graph(ctx, graph);
    qp_str name =
        full_op_name(ctx, qp_wire_bytes(bytes, FUNCTION_DOMAIN),
                     qp_wire_bytes(bytes, FUNCTION_NAME), qp_wire_bytes(bytes, FUNCTION_OVERLOAD));
    *qp_map_slot(ctx, &model->functions, name) = graph;
}

qp_onnx_model *qp_onnx_read(qp_ctx *ctx, qp_str bytes)
{
    qp_schema_check(ctx, &onnx__model_proto__descriptor, bytes);
    reader r = { ctx, 0 };
    qp_onnx_model *model = qp_new(ctx, qp_onnx_model);
    model->graph.opset = read_opset(ctx, bytes, MODEL_OPSET, 0);
    read_graph(&r, qp_wire_bytes(bytes, MODEL_GRAPH), &model->graph);
    QP_EACH_FIELD (function, bytes, MODEL_FUNCTION)
        read_function(&r, function.bytes, model);
    return model;
}
