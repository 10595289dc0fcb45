#include "lib/tensorflow/import/shapes.h"

#include "lib/tensorflow/import/dataflow.h"

struct qp_shapes {
    qp_ir *ir;
    qp_dataflow *flow;
    int64_t open_batch, open_size;
};

qp_shape qp_declared_shape(qp_tensor tensor)
{
    bool declares =
        qp_attr_find(tensor.node, "dtype").data && qp_attr_find(tensor.node, "shape").data;
    /* What a resource variable records is the shape of its handle. */
    qp_shape shape = declares && qp_has_trait(tensor.node, QP_VARIABLE) ? QP_UNKNOWN_SHAPE
                                                                        : qp_recorded_shape(tensor);
    if (shape.rank < 0 && declares)
        shape = qp_attr_shape(tensor.node, "shape");
    qp_str listed = qp_wire_bytes(qp_attr_find(tensor.node, "output_shapes"), QP_ATTR_LIST);
    for (qp_field field; shape.rank < 0 && qp_wire_next(&listed, &field);)
        if (tensor.port-- == 0)
            return qp_shape_decode(field.bytes);
    return shape;
}

static qp_ir_value *value_of(const qp_shapes *s, qp_tensor tensor, qp_shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank && count >= 0; axis++) {
        if (shape.dims[axis] < 0)
            shape.dims[axis] = axis ? s->open_size : s->open_batch;
        count = shape.dims[axis] > 0 && shape.dims[axis] <= INT32_MAX / count
                    ? count * shape.dims[axis]
                    : -1;
    }
    qp_dtype dtype =
        qp_has_trait(tensor.node, QP_VARIABLE) ? qp_node_type(tensor.node) : qp_tensor_type(tensor);
    return shape.rank >= 0 && count > 0 && qp_dtype_size(dtype)
               ? qp_ir_new_value(s->ir, dtype, &shape)
               : NULL;
}

static qp_ir_value *supply(void *user, qp_tensor tensor)
{
    return value_of(user, tensor, qp_declared_shape(tensor));
}

qp_shapes *qp_shapes_open(qp_ctx *ctx, const qp_graph *graph, int64_t open_batch, int64_t open_size)
{
    qp_shapes *s = qp_clone(ctx, (qp_shapes){ qp_ir_new(ctx), NULL, open_batch, open_size });
    s->ir->largest_computed = QP_LARGEST_SHAPE_OPERAND;
    qp_translator *t = qp_translator_new(s->ir);
    t->needs_shapes_only = true;
    s->flow = qp_dataflow_open(t, graph, (qp_dataflow_hooks){ .supply = supply, .user = s });
    return s;
}

void qp_shapes_feed(qp_shapes *s, qp_tensor tensor, const qp_shape *shape)
{
    qp_ir_value *value = value_of(s, tensor, shape->rank < 0 ? qp_declared_shape(tensor) : *shape);
    if (value)
        qp_dataflow_feed(s->flow, tensor, value);
}

qp_shape qp_shapes_get(qp_shapes *s, qp_tensor tensor)
{
    const qp_ir_value *value = qp_dataflow_get(s->flow, tensor).value;
    return value ? value->shape : QP_UNKNOWN_SHAPE;
}
