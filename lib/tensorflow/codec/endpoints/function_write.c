#include "lib/tensorflow/codec/endpoints/function_write.h"

#include "lib/tensorflow/codec/fields.h"
#include "lib/tensorflow/codec/graph_def_write.h"
#include "lib/tensorflow/graph/functions/ports.h"

/* Smaller constants stay in the function, where shape inference can read them. */
enum { FEWEST_CAPTURED_ELEMENTS = 64 };

qp_nodes qp_captured_constants(qp_ctx *ctx, const qp_graph *graph)
{
    qp_nodes captured = { 0 };
    /* A control edge may place a constant in a loop or a branch, where no argument is. */
    QP_EACH (node, graph->nodes)
        if (qp_is(*node, QP_OP_CONST) && (*node)->control_count == 0) {
            qp_value value = qp_constant_describe(*node);
            if (qp_shape_count(&value.shape) >= FEWEST_CAPTURED_ELEMENTS)
                qp_push(ctx, &captured, *node);
        }
    return captured;
}

static qp_str argument_name(qp_ctx *ctx, size_t index)
{
    return qp_format(ctx, "quantd_argument_%zu", index);
}

static qp_str result_name(qp_ctx *ctx, size_t index)
{
    return qp_format(ctx, "quantd_result_%zu", index);
}

static void put_entry(qp_ctx *ctx, qp_buffer *out, uint32_t number, qp_str key, qp_str value)
{
    qp_buffer entry = { 0 };
    qp_put_bytes(ctx, &entry, QP_ENTRY_KEY, key);
    qp_put_bytes(ctx, &entry, QP_ENTRY_VALUE, value);
    qp_put_bytes(ctx, out, number, qp_buffer_str(&entry));
}

static void put_argument(qp_ctx *ctx, qp_buffer *op, uint32_t number, qp_str name, qp_dtype dtype)
{
    qp_buffer argument = { 0 };
    qp_put_bytes(ctx, &argument, QP_ARGUMENT_NAME, name);
    qp_put_varint(ctx, &argument, QP_ARGUMENT_TYPE, dtype);
    qp_put_bytes(ctx, op, number, qp_buffer_str(&argument));
}

/* The inputs, and then the captured constants. */
static qp_bindings list_arguments(qp_ctx *ctx, const qp_function_ends *function, qp_nodes captured)
{
    qp_bindings arguments = { 0 };
    QP_EACH (input, function->inputs)
        qp_push(ctx, &arguments, *input);
    QP_EACH (node, captured) {
        qp_value value = qp_constant_describe(*node);
        qp_push(ctx, &arguments, (qp_binding){ .tensor = (*node)->name, value.dtype, value.shape });
    }
    return arguments;
}

/* Appends all of a FunctionDef but its nodes. `sources` has the tensor of each result. */
static void add_interface(qp_ctx *ctx, qp_rope *out, const qp_function_ends *function,
                          qp_bindings arguments, qp_strs sources)
{
    qp_buffer op = { 0 }, shapes = { 0 }, list = { 0 }, fields = { 0 };
    qp_put_bytes(ctx, &op, QP_OP_DEF_NAME, function->name);
    for (size_t i = 0; i < arguments.count; i++) {
        put_argument(ctx, &op, QP_OP_DEF_INPUT, argument_name(ctx, i), arguments.items[i].dtype);
        qp_put_shape(ctx, &shapes, QP_ATTR_SHAPE, &arguments.items[i].shape);
    }
    for (size_t i = 0; i < sources.count; i++) {
        qp_str name = result_name(ctx, i);
        put_argument(ctx, &op, QP_OP_DEF_OUTPUT, name, function->outputs.items[i].dtype);
        put_entry(ctx, &fields, QP_FUNCTION_RETURN, name, sources.items[i]);
    }
    qp_put_varint(ctx, &op, QP_OP_DEF_IS_STATEFUL, true); /* It may hold random ops. */
    qp_put_bytes(ctx, &fields, QP_FUNCTION_SIGNATURE, qp_buffer_str(&op));
    qp_put_bytes(ctx, &list, QP_ATTR_LIST, qp_buffer_str(&shapes));
    put_entry(ctx, &fields, QP_FUNCTION_ATTR, QP_STR("_input_shapes"), qp_buffer_str(&list));
    qp_rope_add(ctx, out, qp_buffer_str(&fields));
}

typedef struct body {
    qp_ctx *ctx;
    qp_map op_outputs;
    qp_str *arguments; /* by node id: the argument that stands for the node, if one does */
    bool lacks_name;
} body;

/* Empty for a control edge from an argument, which nothing has to wait for. */
static qp_str name_in_body(body *b, qp_tensor tensor)
{
    qp_str argument = b->arguments[tensor.node->id];
    if (tensor.port == QP_CONTROL)
        return argument.size ? QP_STR("") : qp_concat(b->ctx, QP_STR("^"), tensor.node->name);
    qp_str name = argument.size ? argument : qp_op_outputs_name(b->ctx, &b->op_outputs, tensor);
    b->lacks_name |= name.size == 0;
    return name;
}

qp_rope qp_function_write(qp_ctx *ctx, const qp_graph *graph, const qp_function_ends *function,
                          qp_nodes captured)
{
    body b = { .ctx = ctx,
               qp_op_outputs_gather(ctx, graph),
               qp_new_array(ctx, qp_str, graph->nodes.count) };
    qp_bindings arguments = list_arguments(ctx, function, captured);
    for (size_t i = 0; i < arguments.count; i++) {
        const qp_node *node = qp_graph_find_tensor(graph, arguments.items[i].tensor).node;
        if (!node)
            return (qp_rope){ 0 };
        b.arguments[node->id] = argument_name(ctx, i);
    }
    qp_rope out = { 0 };
    QP_EACH (each, graph->nodes) {
        const qp_node *node = *each;
        if (b.arguments[node->id].size)
            continue;
        qp_str *inputs = qp_new_array(ctx, qp_str, qp_edge_count(node));
        for (uint32_t slot = 0; slot < qp_edge_count(node); slot++)
            inputs[slot] = name_in_body(&b, node->inputs[slot]);
        qp_function_node_write(ctx, &out, node, inputs);
    }
    qp_strs sources = { 0 };
    QP_EACH (output, function->outputs) {
        qp_tensor tensor = qp_graph_find_tensor(graph, output->tensor);
        if (!tensor.node)
            return (qp_rope){ 0 };
        qp_push(ctx, &sources, name_in_body(&b, tensor));
    }
    add_interface(ctx, &out, function, arguments, sources);
    return b.lacks_name ? (qp_rope){ 0 } : out;
}

static size_t position_of(qp_ctx *ctx, qp_bindings bindings, qp_str key)
{
    size_t i = 0;
    while (i < bindings.count && !qp_str_equal(bindings.items[i].key, key))
        i++;
    qp_spend(ctx, i);
    return i;
}

static void set_types(qp_ctx *ctx, qp_node *node, const char *name, qp_bindings bindings)
{
    qp_buffer types = { 0 };
    QP_EACH (binding, bindings)
        qp_put_varint(ctx, &types, QP_ATTR_TYPE, binding->dtype);
    qp_attr_set_list(ctx, node, name, qp_buffer_str(&types));
}

static void add_call(qp_ctx *ctx, qp_rope *out, const qp_function_ends *wrapper,
                     const qp_function_ends *called, qp_nodes captured)
{
    enum { FUNCTION_NAME = 1 };
    qp_bindings operands = list_arguments(ctx, called, captured);
    qp_str *inputs = qp_new_array(ctx, qp_str, operands.count);
    for (size_t i = 0; i < operands.count; i++)
        inputs[i] = argument_name(
            ctx, i < called->inputs.count ? position_of(ctx, wrapper->inputs, operands.items[i].key)
                                          : i);
    qp_node call = { .name = QP_STR("call"),
                     .op_name = QP_STR("StatefulPartitionedCall"),
                     .input_count = (uint32_t)operands.count };
    qp_buffer name = { 0 }, function = { 0 };
    qp_put_bytes(ctx, &name, FUNCTION_NAME, called->name);
    qp_put_bytes(ctx, &function, QP_ATTR_FUNCTION, qp_buffer_str(&name));
    qp_attr_set(ctx, &call, "f", qp_buffer_str(&function));
    set_types(ctx, &call, "Tin", operands);
    set_types(ctx, &call, "Tout", called->outputs);
    qp_function_node_write(ctx, out, &call, inputs);
}

qp_rope qp_wrapper_write(qp_ctx *ctx, const qp_function_ends *wrapper,
                         const qp_function_ends *called, qp_nodes captured)
{
    qp_rope out = { 0 };
    add_call(ctx, &out, wrapper, called, captured);
    qp_strs sources = { 0 };
    QP_EACH (output, wrapper->outputs) {
        qp_node identity = { .name = qp_format(ctx, "Identity_%zu", sources.count),
                             .op_name = QP_STR("Identity"),
                             .input_count = 1 };
        qp_str result =
            qp_format(ctx, "call:output:%zu", position_of(ctx, called->outputs, output->key));
        qp_attr_set_type(ctx, &identity, "T", output->dtype);
        qp_function_node_write(ctx, &out, &identity, &result);
        qp_push(ctx, &sources, qp_concat(ctx, identity.name, QP_STR(":output:0")));
    }
    add_interface(ctx, &out, wrapper, list_arguments(ctx, wrapper, captured), sources);
    return out;
}
