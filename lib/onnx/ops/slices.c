/* Ops that take or replace parts of a tensor. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/constants.h"
#include "lib/ir/compose/indexing/offsets.h"
#include "lib/ir/compose/indexing/scatters.h"
#include "lib/ir/compose/sizes.h"

/* The oldest opsets have the bounds as attributes. */
static qp_ir_value *bounds_at(qp_onnx_call *c, const char *name, size_t slot)
{
    qp_ir_value *listed = qp_onnx_listed(c, name, QP_ONNX_INTS);
    return listed ? listed : qp_view_value(c->ir, qp_onnx_in(c, slot));
}

static qp_view slice_axis(qp_ir *ir, qp_view x, int axis, qp_ir_value *start, qp_ir_value *stop,
                          int64_t step)
{
    if (!start->data || !stop->data) {
        x = qp_view_join_parts(ir, x);
        return qp_view_like(x, qp_ir_slice_between(ir, x.value, x.order[axis], start, stop, step));
    }
    int64_t size = x.shape.dims[axis], first = qp_saturate(qp_ir_read_integer(ir, start));
    /* Unlike Python, ONNX never starts before the first element. */
    first = first < -size ? 0 : first;
    size = qp_ir_slice_length(ir, size, &first, qp_saturate(qp_ir_read_integer(ir, stop)), step);
    return qp_view_slice(ir, x, axis, first, size, step);
}

static qp_view slice(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in(c, 0);
    qp_ir_value *starts = bounds_at(c, "starts", 1), *ends = bounds_at(c, "ends", 2);
    qp_ir_require(ir, starts->count <= (size_t)x.shape.rank,
                  "it names more axes than its operand has");
    int count = (int)starts->count;
    qp_shape axes = qp_onnx_axes(c, 3, x.shape.rank, count);
    qp_ir_require(ir, axes.rank == count && ends->count == starts->count,
                  "its bounds have the wrong length");
    const int64_t *steps = qp_onnx_counted(c, "steps", 4, count, 1);
    for (int i = 0; i < count; i++) {
        qp_ir_value *start = qp_ir_list_item(ir, starts, i);
        x = slice_axis(ir, x, (int)axes.dims[i], start, qp_ir_list_item(ir, ends, i), steps[i]);
    }
    return x;
}

/* Without sizes the parts are equal, but for a last one that may be smaller. */
static qp_view split(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    int axis = qp_onnx_axis(c, 0, x.shape.rank);
    qp_onnx_integers sizes = qp_onnx_ints(c, "split", 1);
    int64_t count = (int64_t)c->node->outputs.count, length = x.shape.dims[axis], start = 0;
    qp_ir_require(c->ir,
                  qp_onnx_int(c, "num_outputs", count) == count &&
                      (!sizes.count || (int64_t)sizes.count == count),
                  "its number of results does not fit its parts");
    for (int64_t i = 0; i < count; i++) {
        int64_t size = sizes.count ? sizes.items[i] : (length + count - 1) / count;
        size = !sizes.count && size > length - start ? length - start : size;
        qp_onnx_give(c, qp_view_slice(c->ir, x, axis, start, size, 1));
        start += size;
    }
    qp_ir_require(c->ir, start == length, "its sizes do not fit its operand");
    return QP_ONNX_GIVEN;
}

/* Indices */

static qp_ir_value *indices_at(qp_onnx_call *c, size_t slot)
{
    qp_ir_value *indices = qp_view_value(c->ir, qp_onnx_in(c, slot));
    qp_ir_require(c->ir, indices->dtype == QP_INT32 || indices->dtype == QP_INT64,
                  "its indices are neither int32 nor int64");
    return indices;
}

/* If constant indices are valid and a fixed step apart, that step. Else 0. */
static int64_t common_step(const qp_ir_value *indices, int64_t size)
{
    const int64_t *at = indices->data;
    for (size_t i = 0; at && i < indices->count; i++)
        if (at[i] < 0 || at[i] >= size || (i > 1 && at[i] - at[i - 1] != at[1] - at[0]))
            return 0;
    return !at || !indices->count ? 0 : indices->count > 1 ? at[1] - at[0] : 1;
}

/* A lookup in a constant table is an embedding. PyTorch's takes no negative index, so the file does
 * not spend three ops on them: one is an error in a sample, and in the runtime. */
static qp_view gather(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in(c, 0);
    int axis = qp_onnx_axis(c, 0, x.shape.rank);
    qp_ir_value *indices = indices_at(c, 1);
    if (indices->data || !x.value->data)
        indices = qp_ir_from_start(ir, indices, &x.shape.dims[axis], 1);
    qp_shape shape = QP_SCALAR_SHAPE;
    qp_ir_append_axes(ir, &shape, &x.shape, 0, axis);
    qp_ir_append_axes(ir, &shape, &indices->shape, 0, indices->shape.rank);
    qp_ir_append_axes(ir, &shape, &x.shape, axis + 1, x.shape.rank);
    int64_t step = common_step(indices, x.shape.dims[axis]);
    if (step)
        return qp_view_reshape(ir,
                               qp_view_slice(ir, x, axis, *(const int64_t *)indices->data,
                                             (int64_t)indices->count, step),
                               &shape);
    if (x.value->data && indices->shape.rank)
        return qp_view_of(qp_ir_gather(ir, qp_view_value(ir, x), indices, axis, 0));
    x = qp_view_join_parts(ir, x);
    indices = qp_ir_reshape(ir, indices, &QP_VECTOR_SHAPE(indices->count));
    return qp_view_reshape(
        ir, qp_view_like(x, qp_ir_gather(ir, x.value, indices, x.order[axis], 0)), &shape);
}

/* With its axis last, it is a gather in which all other axes are batch. */
static qp_view gather_elements(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in(c, 0);
    int axis = qp_onnx_axis(c, 0, x.shape.rank), last = x.shape.rank - 1;
    qp_ir_value *indices = qp_ir_from_start(ir, indices_at(c, 1), &x.shape.dims[axis], 1);
    qp_ir_require(ir, indices->shape.rank == x.shape.rank, "its indices do not fit its operand");
    for (int other = 0; other <= last; other++)
        x = other == axis ? x : qp_view_slice(ir, x, other, 0, indices->shape.dims[other], 1);
    qp_ir_value *table = qp_view_value(ir, qp_view_swap_axes(ir, x, axis, last));
    indices = qp_view_value(ir, qp_view_swap_axes(ir, qp_view_of(indices), axis, last));
    return qp_view_swap_axes(ir, qp_view_of(qp_ir_gather(ir, table, indices, last, last)), axis,
                             last);
}

/* Tuples of indices into the axes of `table` from `first` on. */
static qp_ir_value *tuples_at(qp_onnx_call *c, size_t slot, const qp_shape *table, int64_t first)
{
    qp_ir_value *indices = indices_at(c, slot);
    size_t depth = qp_ir_channels(indices);
    qp_ir_require(c->ir,
                  first >= 0 && first < indices->shape.rank && depth > 0 &&
                      first + (int64_t)depth <= table->rank,
                  "its indices do not fit its operand");
    return qp_ir_from_start(c->ir, indices, table->dims + first, depth);
}

static qp_view gather_nd(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_ir_value *x = qp_view_value(ir, qp_onnx_in(c, 0));
    int64_t batch_axes = qp_onnx_int(c, "batch_dims", 0);
    qp_ir_value *indices = tuples_at(c, 1, &x->shape, batch_axes);
    if (!batch_axes)
        return qp_view_of(qp_ir_binary(ir, QP_IR_GATHER_ND, x, indices));
    qp_onnx_require_of(c, "batch_dims", qp_ir_channels(indices) == 1);
    qp_shape shape = indices->shape;
    shape.rank--;
    indices = qp_ir_reshape(ir, indices, &shape);
    return qp_view_of(qp_ir_gather(ir, x, indices, (int)batch_axes, (int)batch_axes));
}

static qp_view reverse_sequences(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_ir_value *x = qp_view_value(ir, qp_onnx_in(c, 0));
    int batch = qp_ir_resolve_axis(ir, qp_onnx_int(c, "batch_axis", 1), x->shape.rank);
    int steps = qp_ir_resolve_axis(ir, qp_onnx_int(c, "time_axis", 0), x->shape.rank);
    return qp_view_of(qp_ir_reverse_sequences(ir, x, indices_at(c, 1), batch, steps));
}

/* Scatters */

static qp_ir_code reduction_of(qp_onnx_call *c)
{
    static const qp_ir_code reductions[] = { QP_IR_NONE, QP_IR_ADD, QP_IR_MUL, QP_IR_MAXIMUM,
                                             QP_IR_MINIMUM };
    return reductions[qp_onnx_choice(c, "reduction", "none add mul max min")];
}

static qp_view scatter_nd(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    return qp_ir_scatter(c->ir, reduction_of(c), x, tuples_at(c, 1, &x.shape, 0), qp_onnx_in(c, 2));
}

static qp_view scatter_elements(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_ir_value *x = qp_view_value(ir, qp_onnx_in(c, 0)), *indices = indices_at(c, 1);
    return qp_view_of(qp_ir_scatter_elements(ir, reduction_of(c), x, indices,
                                             qp_view_value(ir, qp_onnx_in(c, 2)),
                                             qp_onnx_axis(c, 0, x->shape.rank)));
}

/* Masks */

static qp_view triangle(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in(c, 0);
    const int64_t *sizes = x.shape.dims + qp_ir_resolve_axis(ir, -2, x.shape.rank);
    int64_t k = *qp_onnx_counted(c, "k", 1, 1, 0);
    bool is_upper = qp_onnx_int(c, "upper", 1);
    qp_ir_value *mask =
        qp_ir_band(ir, sizes[0], sizes[1], is_upper ? k : INT64_MIN, is_upper ? INT64_MAX : k);
    return qp_view_select(ir, qp_view_of(mask), x, qp_view_of(qp_ir_scalar(ir, x.value->dtype, 0)));
}

static qp_view one_hot(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_ir_value *indices = qp_ir_cast(ir, qp_view_value(ir, qp_onnx_in(c, 0)), QP_INT64);
    int64_t depth = (int64_t)fmin(fmax(qp_onnx_number(c, 1), 0), INT32_MAX);
    int axis = qp_onnx_axis(c, -1, indices->shape.rank + 1);
    indices = c->opset < 11 ? indices : qp_ir_from_start(ir, indices, &depth, 1);
    qp_ir_value *values = qp_ir_reshape(ir, qp_view_value(ir, qp_onnx_in(c, 2)), QP_SHAPE(2));
    qp_ir_value *off = qp_ir_slice_axis(ir, values, 0, 0, 1, 1),
                *on = qp_ir_slice_axis(ir, values, 0, 1, 1, 1);
    return qp_view_of(
        qp_ir_select(ir, qp_ir_mark_indices(ir, indices, axis, (double)depth), on, off));
}

const qp_onnx_row qp_onnx_slice_rows[] = {
    { "Slice", slice, .traits = QP_ONNX_KEEPS_AXES },
    { "Split", split, .traits = QP_ONNX_KEEPS_AXES },
    { "Gather", gather, .traits = 0 },
    { "GatherElements", gather_elements, .traits = 0 },
    { "GatherND", gather_nd, .traits = 0 },
    { "ScatterND", scatter_nd, .traits = 0 },
    { "ScatterElements", scatter_elements, .traits = 0 },
    { "Scatter", scatter_elements, .traits = 0 },
    { "ReverseSequence", reverse_sequences, .traits = 0 },
    { "Trilu", triangle, .traits = QP_ONNX_KEEPS_AXES },
    { "OneHot", one_hot, .traits = 0 },
    { 0 },
};
