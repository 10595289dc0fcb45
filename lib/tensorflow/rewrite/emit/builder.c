#include "lib/tensorflow/rewrite/emit/builder.h"

enum { TENSOR_DTYPE = 1, TENSOR_SHAPE = 2, TENSOR_FLOATS = 5 };

/* Most new nodes have this one attribute, and share it. */
static const qp_attr float_type = { .name = QP_STR_INIT("T"), .value = QP_STR_INIT("\x30\x01") };

qp_builder qp_builder_in(const qp_builder *b, qp_str scope, const qp_node *neighbor)
{
    return (qp_builder){ b->ctx, b->graph, b->plan, scope, neighbor, b->state };
}

static qp_node *add_node(qp_builder *b, const char *name, qp_op op)
{
    qp_str full_name = qp_name_in(b->ctx, b->scope, qp_str_of(name));
    qp_node *node = qp_graph_add(b->ctx, b->graph, full_name, op);
    if (b->neighbor)
        node->device = b->neighbor->device;
    return node;
}

static qp_tensor enter(qp_builder *b, qp_tensor tensor, const qp_frame *frame)
{
    const qp_node *source = tensor.node;
    bool is_reference = qp_has_trait(source, QP_GIVES_REFERENCE);
    qp_dtype dtype = source->op == QP_OP_VAR_HANDLE ? QP_RESOURCE : qp_node_type(source);
    if (qp_role_of(source) == QP_ROLE_DECIDES)
        dtype = QP_BOOL;

    qp_node *node = add_node(b, "Enter", is_reference ? QP_OP_REF_ENTER : QP_OP_ENTER);
    qp_node_set_inputs(b->ctx, node, &tensor, 1);
    qp_attr_set_type(b->ctx, node, "T", dtype ? dtype : QP_FLOAT32);
    qp_attr_set_string(b->ctx, node, "frame_name", qp_attr_string(frame->enter, "frame_name"));
    qp_attr_set_bool(b->ctx, node, "is_constant", true);
    qp_attr_set_int(b->ctx, node, "parallel_iterations",
                    qp_attr_int(frame->enter, "parallel_iterations", 10));
    node->frame = frame;
    node->neighbor = frame->enter;
    return qp_output(node);
}

qp_tensor qp_build_entered(qp_builder *b, qp_tensor tensor)
{
    const qp_frame *target = b->neighbor ? b->neighbor->frame : NULL;
    while (tensor.node->frame != target && tensor.port != QP_CONTROL) {
        const qp_frame *next = target;
        while (next && next->parent != tensor.node->frame)
            next = next->parent;
        if (!next)
            qp_fail(b->ctx, QP_ERR_INVALID_GRAPH, "node \"%.*s\" is read from outside its loop",
                    QP_SHOW(tensor.node->name));
        tensor = enter(b, tensor, next);
    }
    return tensor;
}

qp_node *qp_build_node(qp_builder *b, const char *name, qp_op op, const qp_tensor *inputs,
                       size_t count)
{
    qp_node *node = add_node(b, name, op);
    if (count)
        qp_node_set_inputs(b->ctx, node, inputs, count);
    for (size_t i = 0; i < count; i++)
        if (!inputs[i].node->added || inputs[i].node->neighbor)
            node->neighbor = b->neighbor;
    if (node->neighbor && node->neighbor->frame) {
        node->frame = node->neighbor->frame;
        for (size_t i = 0; i < count; i++)
            node->inputs[i] = qp_build_entered(b, node->inputs[i]);
    }
    return node;
}

qp_tensor qp_build_typed(qp_builder *b, const char *name, qp_op op, qp_dtype dtype,
                         const qp_tensor *inputs, size_t count)
{
    qp_node *node = qp_build_node(b, name, op, inputs, count);
    if (dtype == QP_FLOAT32)
        node->attrs = &float_type;
    else
        qp_attr_set_type(b->ctx, node, "T", dtype);
    return qp_output(node);
}

qp_tensor qp_build_variadic(qp_builder *b, const char *name, qp_op op, const qp_tensor *inputs,
                            size_t count)
{
    qp_tensor result = qp_build_typed(b, name, op, QP_FLOAT32, inputs, count);
    qp_attr_set_int(b->ctx, result.node, "N", (int64_t)count);
    return result;
}

qp_tensor qp_build_constant(qp_builder *b, const char *name, const qp_value *value)
{
    qp_node *node = add_node(b, name, QP_OP_CONST);
    qp_node_make_constant(b->ctx, node, value);
    return qp_output(node);
}

static qp_tensor build_encoded(qp_builder *b, const char *name, qp_dtype dtype, qp_str attr_value)
{
    qp_node *node = add_node(b, name, QP_OP_CONST);
    qp_attr_set_shared(b->ctx, node, "value", attr_value);
    qp_attr_set_type(b->ctx, node, "dtype", dtype);
    return qp_output(node);
}

static qp_tensor build_copy(qp_builder *b, const char *name, const qp_value *value)
{
    qp_buffer encoded = { 0 };
    qp_put_value_head(b->ctx, &encoded, value);
    qp_buffer_add(b->ctx, &encoded, value->data);
    return build_encoded(b, name, value->dtype, qp_buffer_str(&encoded));
}

qp_tensor qp_build_filled(qp_builder *b, const char *name, const qp_shape *shape, float value)
{
    /* The one value repeats to fill the shape. The tensor's length always fits its one byte. */
    qp_buffer encoded = QP_SHORT_BUFFER;
    qp_put_head(b->ctx, &encoded, QP_ATTR_TENSOR, 0);
    qp_put_varint(b->ctx, &encoded, TENSOR_DTYPE, QP_FLOAT32);
    qp_put_shape(b->ctx, &encoded, TENSOR_SHAPE, shape);
    qp_put_float(b->ctx, &encoded, TENSOR_FLOATS, value);
    encoded.items[1] = (char)(encoded.count - 2);
    return build_encoded(b, name, QP_FLOAT32, qp_buffer_str(&encoded));
}

qp_tensor qp_build_scalar(qp_builder *b, const char *name, float value)
{
    return qp_build_filled(b, name, &QP_SCALAR_SHAPE, value);
}

qp_tensor qp_build_int64(qp_builder *b, const char *name, int64_t value)
{
    qp_str data = { (const char *)&value, sizeof value };
    return build_copy(b, name, &(qp_value){ QP_INT64, QP_SCALAR_SHAPE, data });
}

qp_tensor qp_build_ints(qp_builder *b, const char *name, const qp_shape *list)
{
    int32_t values[QP_MAX_RANK];
    for (int i = 0; i < list->rank; i++)
        values[i] = (int32_t)list->dims[i];
    qp_str data = { (const char *)values, (size_t)list->rank * sizeof *values };
    return build_copy(b, name, &(qp_value){ QP_INT32, QP_VECTOR_SHAPE(list->rank), data });
}

qp_tensor qp_build_strings(qp_builder *b, const char *name, const qp_str *strings, size_t count)
{
    qp_buffer data = { 0 };
    for (size_t i = 0; i < count; i++)
        qp_put_bytes(b->ctx, &data, QP_STRING_VAL_FIELD, strings[i]);
    qp_value value = { QP_STRING, QP_VECTOR_SHAPE(count), qp_buffer_str(&data) };
    return qp_build_constant(b, name, &value);
}

qp_tensor qp_build_cast(qp_builder *b, const char *name, qp_tensor x, qp_dtype from, qp_dtype to)
{
    qp_node *cast = qp_build_node(b, name, QP_OP_CAST, &x, 1);
    qp_attr_set_type(b->ctx, cast, "SrcT", from);
    qp_attr_set_type(b->ctx, cast, "DstT", to);
    return qp_output(cast);
}

qp_tensor qp_build_reshape(qp_builder *b, const char *name, qp_tensor x, const qp_shape *shape)
{
    qp_str shape_name = qp_concat(b->ctx, qp_str_of(name), QP_STR("/shape"));
    return qp_build(b, name, QP_OP_RESHAPE, x, qp_build_ints(b, shape_name.data, shape));
}

void qp_move_output(qp_ctx *ctx, qp_graph *graph, qp_terminal *output, qp_tensor value,
                    qp_str suffix)
{
    qp_node *node = output->tensor.node;
    qp_str name = node->name;
    qp_graph_rename(ctx, graph, node, qp_concat(ctx, name, suffix));
    qp_node *alias = qp_graph_add(ctx, graph, name, QP_OP_IDENTITY);
    qp_node_make_identity(ctx, alias, value, QP_FLOAT32);
    alias->neighbor = node;
    alias->frame = node->frame;
    output->tensor = qp_output(alias);
}
