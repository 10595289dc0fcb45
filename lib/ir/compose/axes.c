#include "lib/ir/compose/axes.h"

#include "lib/ir/compose/constants.h"

int qp_ir_resolve_axis(qp_ir *ir, int64_t axis, int rank)
{
    qp_ir_require(ir, axis >= -rank && axis < rank, "it names an axis that its operand lacks");
    return (int)(axis < 0 ? axis + rank : axis);
}

qp_ir_value *qp_ir_move_to_end(qp_ir *ir, qp_ir_value *x, int axis)
{
    int32_t order[QP_MAX_RANK] = { 0 };
    for (int i = 0; i < x->shape.rank; i++)
        order[i] = i + 1 == x->shape.rank ? axis : i + (i >= axis);
    return qp_ir_transpose(ir, x, order);
}

qp_ir_value *qp_ir_move_from_end(qp_ir *ir, qp_ir_value *x, int axis)
{
    int32_t order[QP_MAX_RANK] = { 0 };
    for (int i = 0; i < x->shape.rank; i++)
        order[i] = i == axis ? x->shape.rank - 1 : i - (i > axis);
    return qp_ir_transpose(ir, x, order);
}

void qp_ir_complete_shape(qp_shape *shape, size_t count)
{
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != -1)
            continue;
        shape->dims[axis] = 1;
        int64_t others = qp_shape_count(shape);
        shape->dims[axis] = others > 0 ? (int64_t)count / others : 0;
    }
}

/* A bound as Python reads it. Going backwards, the place before the first element is -1. */
static int64_t bound_in(int64_t bound, int64_t size, bool goes_back)
{
    bound += bound < 0 ? size : 0;
    return bound < -goes_back ? -goes_back : bound > size - goes_back ? size - goes_back : bound;
}

int64_t qp_ir_slice_length(qp_ir *ir, int64_t size, int64_t *first, int64_t stop, int64_t stride)
{
    qp_ir_require(ir, stride, "its stride is zero");
    int64_t start = bound_in(*first, size, stride < 0), sign = stride < 0 ? -1 : 1;
    int64_t count = (bound_in(stop, size, stride < 0) - start + stride - sign) / stride;
    *first = count > 0 ? start : 0;
    return count > 0 ? count : 0;
}

qp_ir_value *qp_ir_reverse(qp_ir *ir, qp_ir_value *x, int axis)
{
    int64_t size = x->shape.dims[axis];
    return x->count ? qp_ir_slice_axis(ir, x, axis, size - 1, size, -1) : x;
}

qp_ir_value *qp_ir_gather(qp_ir *ir, qp_ir_value *x, qp_ir_value *indices, int axis, int batch_axes)
{
    qp_ir_draft draft = { QP_IR_GATHER, QP_IR_IN(x, indices) };
    draft.params.axis = axis;
    draft.params.batch_axes = batch_axes;
    return qp_ir_add(ir, &draft);
}

qp_ir_value *qp_ir_tile(qp_ir *ir, qp_ir_value *x, qp_shape times)
{
    qp_ir_require(ir, times.rank == x->shape.rank, "its multiples have the wrong length");
    qp_shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (times.dims[axis] == 1)
            continue;
        int64_t outer = (int64_t)qp_shape_product(&shape, 0, axis);
        int64_t inner = (int64_t)qp_shape_product(&shape, axis, shape.rank);
        x = qp_ir_reshape(ir, x, QP_SHAPE(outer, 1, inner));
        x = qp_ir_broadcast(ir, x, QP_SHAPE(outer, times.dims[axis], inner));
        shape.dims[axis] *= times.dims[axis];
    }
    return qp_ir_reshape(ir, x, &shape);
}

qp_ir_value *qp_ir_mirror_pad(qp_ir *ir, qp_ir_value *x, const int32_t *before,
                              const int32_t *after, bool repeats_edge)
{
    qp_ir_draft draft = { QP_IR_MIRROR_PAD, QP_IR_IN(x), .shape = x->shape };
    draft.params.pad.repeats_edge = repeats_edge;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        draft.params.pad.before[axis] = before[axis];
        draft.shape.dims[axis] += (int64_t)before[axis] + after[axis];
    }
    return qp_ir_add(ir, &draft);
}

qp_ir_value *qp_ir_spread(qp_ir *ir, qp_ir_value *x, int axis, int32_t factor)
{
    qp_shape shape = x->shape;
    int64_t size = shape.dims[axis];
    x = qp_ir_reshape(ir, x,
                      QP_SHAPE((int64_t)qp_shape_product(&shape, 0, axis + 1),
                               (int64_t)qp_shape_product(&shape, axis + 1, shape.rank)));
    x = qp_ir_pad(ir, qp_ir_insert_axis(ir, x, 1), (int32_t[3]){ 0 },
                  (int32_t[]){ 0, factor - 1, 0 }, NULL);
    shape.dims[axis] *= factor;
    return qp_ir_slice_axis(ir, qp_ir_reshape(ir, x, &shape), axis, 0, (size - 1) * factor + 1, 1);
}

qp_ir_value *qp_ir_mark_indices(qp_ir *ir, qp_ir_value *indices, int axis, double depth)
{
    indices = qp_dtype_size(indices->dtype) < 4 ? qp_ir_cast(ir, indices, QP_INT32) : indices;
    qp_ir_value *classes = qp_ir_sequence(ir, indices->dtype, 0, 1, depth);
    while (classes->shape.rank <= indices->shape.rank - axis)
        classes = qp_ir_insert_axis(ir, classes, 1);
    return qp_ir_binary(ir, QP_IR_EQUAL, qp_ir_insert_axis(ir, indices, axis), classes);
}

/* On real numbers it becomes a product with a triangular matrix of ones, which has an int8 kernel.
 */
qp_ir_value *qp_ir_cumsum(qp_ir *ir, qp_ir_value *x, int axis, bool goes_back, bool is_exclusive)
{
    enum { LONGEST_TRIANGLE = 1024 };
    qp_ir_value *y;
    int64_t size = x->shape.dims[axis];
    int skipped = is_exclusive && size;
    x = goes_back ? qp_ir_reverse(ir, x, axis) : x;
    if (qp_ir_is_real(x) && !x->data && size <= LONGEST_TRIANGLE) {
        qp_ir_value *ones = qp_ir_cast(ir, qp_ir_band(ir, size, size, skipped, size), QP_FLOAT32);
        y = qp_ir_binary(ir, QP_IR_DENSE, qp_ir_move_to_end(ir, x, axis), ones);
        y = qp_ir_move_from_end(ir, y, axis);
    } else {
        int32_t before[QP_MAX_RANK] = { 0 }, after[QP_MAX_RANK] = { 0 };
        before[axis] = skipped;
        x = qp_ir_slice_axis(ir, x, axis, 0, size - skipped, 1);
        qp_ir_draft draft = { QP_IR_CUMSUM, QP_IR_IN(qp_ir_pad(ir, x, before, after, NULL)) };
        draft.params.axis = axis;
        y = qp_ir_add(ir, &draft);
    }
    return goes_back ? qp_ir_reverse(ir, y, axis) : y;
}

qp_ir_value *qp_ir_top_k(qp_ir *ir, qp_ir_value *x, int64_t count)
{
    qp_ir_draft draft = { QP_IR_TOP_K, QP_IR_IN(x), .shape = x->shape };
    draft.shape.dims[qp_ir_resolve_axis(ir, -1, x->shape.rank)] = count;
    return qp_ir_add(ir, &draft);
}

static const qp_ir_op *move_that_gives(const qp_ir_value *x)
{
    const qp_ir_op *op = x->producer;
    bool moves = op && op->in_count == 1 && qp_ir_has(op, QP_IR_COPIES) &&
                 !qp_ir_has(op, QP_IR_REDUCES | QP_IR_HAS_WINDOW);
    return moves ? op : NULL;
}

qp_ir_value *qp_ir_before_moves(qp_ir *ir, qp_ir_value *x)
{
    for (const qp_ir_op *op; (op = move_that_gives(x)); qp_spend(ir->ctx, 10))
        x = op->in[0];
    return x;
}

qp_ir_value *qp_ir_move_alike(qp_ir *ir, qp_ir_value *x, const qp_ir_value *moved)
{
    QP_VEC(const qp_ir_op *) moves = { 0 };
    for (const qp_ir_op *op; (op = move_that_gives(moved)); moved = op->in[0])
        qp_push(ir->ctx, &moves, op);
    while (moves.count) {
        qp_ir_draft draft = qp_ir_draft_of(qp_pop(moves));
        draft.in = &x;
        draft.dtype = x->dtype;
        x = qp_ir_add(ir, &draft);
    }
    return x;
}
