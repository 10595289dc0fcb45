/* Ops that take or replace parts of a tensor. */
#include "lib/tensorflow/import/ops/families.h"

static qp_ir_value *slice(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    qp_shape start = qp_in_list(t, 1), size = qp_in_list(t, 2);
    qp_ir_require(t->ir, start.rank == x->shape.rank && size.rank == start.rank,
                  "its bounds have the wrong length");
    for (int axis = 0; axis < start.rank; axis++) {
        int64_t rest = x->shape.dims[axis] - start.dims[axis];
        x = qp_ir_slice_axis(t->ir, x, axis, start.dims[axis],
                             size.dims[axis] == -1 ? rest : size.dims[axis], 1);
    }
    return x;
}

static qp_ir_value *strided_slice(qp_translator *t)
{
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_in(t, 0);
    qp_shape begin = qp_in_list(t, 1), end = qp_in_list(t, 2), strides = qp_in_list(t, 3);
    qp_ir_require(ir, end.rank == begin.rank && strides.rank == begin.rank,
                  "its bounds have the wrong length");
    int64_t from_start = qp_attr_int(t->node, "begin_mask", 0);
    int64_t to_end = qp_attr_int(t->node, "end_mask", 0);
    int64_t ellipsis = qp_attr_int(t->node, "ellipsis_mask", 0);
    int64_t new_axes = qp_attr_int(t->node, "new_axis_mask", 0) & ~ellipsis;
    int64_t shrinks = qp_attr_int(t->node, "shrink_axis_mask", 0);
    int unnamed = x->shape.rank, axis = 0;
    for (int i = 0; i < begin.rank; i++)
        unnamed -= !((new_axes | ellipsis) >> i & 1);
    qp_ir_require(ir, unnamed >= 0, "it names more axes than its operand has");

    qp_shape shape = QP_SCALAR_SHAPE;
    for (int i = 0; i < begin.rank; i++) {
        if (ellipsis >> i & 1) {
            qp_ir_append_axes(ir, &shape, &x->shape, axis, axis + unnamed);
            axis += unnamed;
            unnamed = 0;
        } else if (new_axes >> i & 1) {
            qp_ir_append_axis(ir, &shape, 1);
        } else if (shrinks >> i & 1) {
            int64_t index = begin.dims[i] + (begin.dims[i] < 0 ? x->shape.dims[axis] : 0);
            x = qp_ir_slice_axis(ir, x, axis++, index, 1, 1);
        } else {
            int64_t size = x->shape.dims[axis], stride = strides.dims[i];
            int64_t far = stride < 0 ? -2 * size - 1 : size,
                    first = from_start >> i & 1 ? -far : begin.dims[i];
            int64_t count =
                qp_ir_slice_length(ir, size, &first, to_end >> i & 1 ? far : end.dims[i], stride);
            x = qp_ir_slice_axis(ir, x, axis, first, count, stride);
            qp_ir_append_axis(ir, &shape, x->shape.dims[axis++]);
        }
    }
    qp_ir_append_axes(ir, &shape, &x->shape, axis, x->shape.rank);
    return qp_ir_reshape(ir, x, &shape);
}

/* Keras' slice_update. The first version of the runtime's operator takes only int32 indices. */
static qp_ir_value *update_slice(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0), *update = qp_in(t, 1);
    if (!update->count)
        return x;
    if (qp_shapes_equal(&update->shape, &x->shape))
        return update;
    qp_ir_value *starts = qp_ir_cast(t->ir, qp_in(t, 2), QP_INT32);
    return qp_ir_add(t->ir, &(qp_ir_draft){ QP_IR_UPDATE_SLICE, QP_IR_IN(x, update, starts) });
}

static qp_ir_value *reverse(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    uint32_t axes = qp_in_axes(t, 1, x->shape.rank);
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes >> axis & 1)
            x = qp_ir_reverse(t->ir, x, axis);
    return x;
}

static qp_ir_value *roll(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    qp_shape shifts = qp_in_list(t, 1), axes = qp_in_list(t, 2);
    qp_ir_require(t->ir, shifts.rank == axes.rank, "its shifts have the wrong length");
    for (int i = 0; i < axes.rank && x->count; i++) {
        int axis = qp_ir_resolve_axis(t->ir, axes.dims[i], x->shape.rank);
        int64_t size = x->shape.dims[axis], tail = (shifts.dims[i] % size + size) % size;
        qp_ir_value *parts[] = { qp_ir_slice_axis(t->ir, x, axis, size - tail, tail, 1),
                                 qp_ir_slice_axis(t->ir, x, axis, 0, size - tail, 1) };
        x = qp_ir_concat(t->ir, (qp_ir_values){ parts, 2, 2 }, axis);
    }
    return x;
}

static qp_ir_value *split(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 1);
    int axis = qp_ir_resolve_axis(t->ir, qp_in_integer(t, 0), x->shape.rank);
    int64_t parts = qp_attr_int(t->node, "num_split", 0), length = x->shape.dims[axis];
    qp_ir_require(t->ir, parts > 0 && parts <= length && length % parts == 0,
                  "its parts do not divide its operand");
    for (int64_t size = length / parts, start = 0; start < length; start += size)
        qp_give(t, qp_ir_slice_axis(t->ir, x, axis, start, size, 1));
    return NULL;
}

/* One size may be -1, for the rest. */
static qp_ir_value *split_by_sizes(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0), *sizes = qp_in_constant(t, 1);
    int axis = qp_ir_resolve_axis(t->ir, qp_in_integer(t, 2), x->shape.rank);
    double rest = (double)x->shape.dims[axis];
    for (size_t i = 0; i < sizes->count; i++)
        rest -= fmax(qp_ir_get(sizes, sizes->data, i), 0);
    qp_ir_require(t->ir, qp_ir_is_integer(sizes) && rest >= 0, "its sizes do not fit its operand");
    for (int64_t i = 0, start = 0; i < (int64_t)sizes->count; i++) {
        int64_t size = ((const int64_t *)sizes->data)[i];
        size = size < 0 ? (int64_t)rest : size;
        qp_give(t, qp_ir_slice_axis(t->ir, x, axis, start, size, 1));
        start += size;
    }
    return NULL;
}

static qp_ir_value *unpack(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    int axis = qp_ir_resolve_axis(t->ir, qp_attr_int(t->node, "axis", 0), x->shape.rank);
    qp_ir_require(t->ir, qp_attr_int(t->node, "num", 0) == x->shape.dims[axis],
                  "its number of results does not fit its operand");
    for (int64_t i = 0; i < x->shape.dims[axis]; i++)
        qp_give(t, qp_ir_remove_axes(t->ir, qp_ir_slice_axis(t->ir, x, axis, i, 1, 1), 1U << axis));
    return NULL;
}

static qp_ir_value *gather(qp_translator *t)
{
    qp_ir_value *table = qp_in(t, 0), *indices = qp_in(t, 1);
    int64_t batch_axes = qp_attr_int(t->node, "batch_dims", 0);
    batch_axes += batch_axes < 0 ? indices->shape.rank : 0;
    int axis = qp_ir_resolve_axis(t->ir, t->operands.count > 2 ? qp_in_integer(t, 2) : batch_axes,
                                  table->shape.rank);
    if (indices->data && indices->shape.rank == 0)
        return qp_ir_remove_axes(
            t->ir, qp_ir_slice_axis(t->ir, table, axis, qp_in_integer(t, 1), 1, 1), 1U << axis);
    return qp_ir_gather(t->ir, table, indices, axis,
                        batch_axes < 0 || batch_axes > axis ? -1 : (int)batch_axes);
}

static qp_ir_value *gather_nd(qp_translator *t)
{
    return qp_ir_binary(t->ir, QP_IR_GATHER_ND, qp_in(t, 0), qp_in(t, 1));
}

const qp_translation qp_slice_translations[] = {
    { "Slice", slice, 0, 0 },
    { "StridedSlice", strided_slice, 0, 0 },
    { "XlaDynamicUpdateSlice", update_slice, 0, 0 },
    { "ReverseV2", reverse, 0, 0 },
    { "Roll", roll, 0, 0 },
    { "Split", split, 0, 0 },
    { "SplitV", split_by_sizes, 0, 0 },
    { "Unpack", unpack, 0, 0 },
    { "Gather", gather, 0, 0 },
    { "GatherV2", gather, 0, 0 },
    { "ResourceGather", gather, 0, 0 },
    { "GatherNd", gather_nd, 0, 0 },
    { "ResourceGatherNd", gather_nd, 0, 0 },
    { 0 },
};
