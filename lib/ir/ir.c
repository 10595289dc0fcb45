#include "lib/ir/ir.h"

#include "lib/kernels/elements.h"

qp_ir *qp_ir_new(qp_ctx *ctx)
{
    return qp_clone(ctx, (qp_ir){ .ctx = ctx,
                                  .simd = qp_simd_choose(ctx),
                                  .largest_constant = SIZE_MAX,
                                  .largest_computed = SIZE_MAX });
}

void qp_ir_set(const qp_ir_value *value, void *array, size_t index, double number)
{
    if (!qp_ir_is_integer(value)) {
        ((float *)array)[index] = value->dtype == QP_BOOL ? (float)(number != 0) : (float)number;
        return;
    }
    int64_t whole = fabs(number) < 0x1p63 ? (int64_t)number : number > 0 ? INT64_MAX : INT64_MIN;
    ((int64_t *)array)[index] = qp_wrap_integer(value->dtype, whole);
}

void qp_ir_refuse(qp_ir *ir, const char *reason)
{
    qp_str name = ir->provenance.nodes.count ? ir->provenance.nodes.items[0] : QP_STR("");
    qp_fail(ir->ctx, QP_ERR_UNSUPPORTED_GRAPH, QP_CANNOT_RUN, QP_SHOW(ir->provenance.op_name),
            QP_SHOW(name), reason);
}

qp_ir_value *qp_ir_new_value(qp_ir *ir, qp_dtype dtype, const qp_shape *shape)
{
    /* An empty tensor is held to the limit too, so that no product of its sizes overflows. */
    int64_t count = qp_shape_count(shape), bound = 1;
    for (int axis = 0; axis < shape->rank && bound <= INT32_MAX; axis++)
        bound *= shape->dims[axis] > INT32_MAX ? INT32_MAX + INT64_C(1)
                 : shape->dims[axis] > 0       ? shape->dims[axis]
                                               : 1;
    qp_ir_require(ir, bound <= INT32_MAX, "a tensor has more than 2^31 elements");
    qp_ir_require(ir, count >= 0, "the shape of a tensor is unknown or negative");
    qp_ir_require(
        ir, qp_dtype_size(dtype),
        "it works on strings, complex numbers or another type that quantd cannot compute with");
    qp_ir_value *value =
        qp_clone(ir->ctx, (qp_ir_value){ .dtype = qp_dtype_is_float(dtype) ? QP_FLOAT32 : dtype,
                                         .shape.rank = shape->rank,
                                         .count = (size_t)count,
                                         .id = (uint32_t)ir->values.count,
                                         .given_range = QP_EMPTY_INTERVAL });
    memcpy(value->shape.dims, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
    if (ir->provenance.nodes.count)
        value->name = ir->provenance.nodes.items[0];
    qp_push(ir->ctx, &ir->values, value);
    return value;
}

void qp_ir_allocate(qp_ir *ir, qp_ir_value *value)
{
    qp_ir_require(ir, value->count <= ir->largest_constant, "its result is too large to store");
    value->data = qp_alloc_raw(ir->ctx, qp_ir_size(value));
    value->owns_data = true;
}

qp_ir_value *qp_ir_new_constant(qp_ir *ir, qp_dtype dtype, const qp_shape *shape)
{
    qp_ir_value *value = qp_ir_new_value(ir, dtype, shape);
    qp_ir_allocate(ir, value);
    return value;
}

qp_ir_value *qp_ir_copy_constant(qp_ir *ir, const qp_ir_value *constant)
{
    qp_ir_value *copy = qp_ir_new_constant(ir, constant->dtype, &constant->shape);
    memcpy(copy->data, constant->data, qp_ir_size(constant));
    copy->name = constant->name;
    copy->trained_bits = constant->trained_bits;
    return copy;
}

qp_ir_value *qp_ir_scalar(qp_ir *ir, qp_dtype dtype, double number)
{
    qp_ir_value *value = qp_ir_new_constant(ir, dtype, &QP_SCALAR_SHAPE);
    qp_ir_set(value, value->data, 0, number);
    return value;
}

bool qp_ir_is_scalar(const qp_ir_value *value, double *number)
{
    if (!value->data || value->count != 1)
        return false;
    *number = qp_ir_get(value, value->data, 0);
    return true;
}

qp_ir_graphs qp_ir_all_graphs(const qp_ir *file)
{
    qp_ir_graphs graphs = { 0 };
    qp_push(file->ctx, &graphs, file);
    for (size_t i = 0; i < graphs.count; i++)
        QP_EACH (op, graphs.items[i]->ops)
            for (int k = 0; qp_ir_has(*op, QP_IR_CALLS) && k < 2 && (*op)->params.subgraphs[k]; k++)
                qp_push(file->ctx, &graphs, (*op)->params.subgraphs[k]);
    return graphs;
}

void qp_ir_add_output(qp_ir *ir, qp_str key, qp_ir_value *value)
{
    value->readers++;
    value->is_output = true;
    qp_push(ir->ctx, &ir->outputs, (qp_ir_port){ key, value });
}

void qp_ir_append_axis(qp_ir *ir, qp_shape *shape, int64_t size)
{
    qp_ir_require(ir, shape->rank < QP_MAX_RANK, "a tensor has more than 8 axes");
    shape->dims[shape->rank++] = size;
}

void qp_ir_append_axes(qp_ir *ir, qp_shape *shape, const qp_shape *from, int first, int end)
{
    for (int axis = first; axis < end; axis++)
        qp_ir_append_axis(ir, shape, from->dims[axis]);
}
