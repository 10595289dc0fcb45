#include "lib/lower/rules/ranks.h"

#include "lib/device/device.h"

enum { USUAL_RANK = 4 };

typedef qp_ir_value *merger(qp_ir *ir, const qp_ir_op *op);
static merger merge_transpose, merge_concat;

/* What the traits do not tell of an op's axes. */
static const struct {
    merger *merge;   /* if it has a way of its own */
    int matrix_axes; /* the last ones, which do not broadcast */
    bool broadcasts; /* its operands, as an elementwise op does */
    bool has_strides;
} rows[QP_IR_COUNT] = {
    [QP_IR_MATMUL] = { .broadcasts = true, .matrix_axes = 2 },
    [QP_IR_TRANSPOSE] = { .merge = merge_transpose },
    [QP_IR_SLICE] = { .has_strides = true },
    [QP_IR_BROADCAST] = { .broadcasts = true },
    [QP_IR_CONCAT] = { .merge = merge_concat },
};

/* The size of an operand along an axis of the result, as it broadcasts. */
static int64_t size_along(const qp_ir_value *x, const qp_ir_op *op, int axis)
{
    axis -= op->out->shape.rank - x->shape.rank;
    return axis < 0 ? 1 : x->shape.dims[axis];
}

/* How an op treats an axis. Neighbouring axes of one class can merge. Class 0 passes through
 * unchanged, a positive one has a bit for each operand whose size differs from the result's, and an
 * axis of class -1 merges with no other. */
static int class_of(const qp_ir_op *op, size_t operands, int axis)
{
    int rank = op->out->shape.rank, differences = 0;
    for (size_t slot = 0; slot < operands; slot++)
        differences |= (size_along(op->in[slot], op, axis) != op->out->shape.dims[axis]) << slot;
    if (qp_ir_has(op, QP_IR_IS_ELEMENTWISE | QP_IR_REDUCES) || rows[op->code].broadcasts)
        return axis < rank - rows[op->code].matrix_axes ? differences : -1;
    if (rows[op->code].has_strides)
        return differences || op->params.slice.stride[axis] != 1 ? -1 : 0;
    if (qp_ir_has(op, QP_IR_COPIES))
        return differences ? -1 : 0;
    /* The others work along the last axis, as a dense layer and a softmax do. */
    return axis < rank - 1 ? 0 : -1;
}

/* For each axis of the result, the merged axis that it is part of. Returns their number. */
static int group_axes(const qp_ir_op *op, size_t operands, int *groups)
{
    int count = 0, last_class = -1;
    for (int axis = 0; axis < op->out->shape.rank; axis++) {
        int class = class_of(op, operands, axis);
        bool is_unit = class == 0 && op->out->shape.dims[axis] == 1;
        count += !is_unit && (class < 0 || class != last_class);
        groups[axis] = count ? count - 1 : 0;
        last_class = is_unit ? last_class : class;
    }
    return count ? count : 1;
}

static qp_shape merged_shape(const qp_ir_value *x, const qp_ir_op *op, const int *groups, int count)
{
    qp_shape shape = { .rank = count };
    for (int group = 0; group < count; group++)
        shape.dims[group] = 1;
    for (int axis = 0; axis < op->out->shape.rank; axis++)
        shape.dims[groups[axis]] *= size_along(x, op, axis);
    return shape;
}

/* Each step brings forward the axes that come next in the result, past those that lie between. */
static qp_ir_value *transpose_in_steps(qp_ir *ir, qp_ir_value *x, qp_shape sizes,
                                       const int32_t *order)
{
    int64_t done = 1; /* the elements along the axes that are in place, whose sizes become 1 */
    for (int i = 0; i < sizes.rank; i++) {
        int first = order[i];
        while (i + 1 < sizes.rank && order[i + 1] > order[i] &&
               qp_shape_product(&sizes, order[i] + 1, order[i + 1]) == 1)
            i++;
        int end = order[i] + 1;
        int64_t moved = (int64_t)qp_shape_product(&sizes, first, end);
        x = qp_ir_reshape(ir, x,
                          QP_SHAPE(done, (int64_t)qp_shape_product(&sizes, 0, first), moved,
                                   (int64_t)qp_shape_product(&sizes, end, sizes.rank)));
        x = qp_ir_transpose(ir, x, (int32_t[]){ 0, 2, 1, 3 });
        done *= moved;
        for (int axis = first; axis < end; axis++)
            sizes.dims[axis] = 1;
    }
    return x;
}

/* Axes that stay next to each other move as one, and those of size 1 do not count. */
static qp_ir_value *merge_transpose(qp_ir *ir, const qp_ir_op *op)
{
    const qp_shape *from = &op->in[0]->shape;
    bool follows[QP_MAX_RANK] = { 0 };
    for (int axis = 0, last = -2; axis < from->rank; axis++) {
        int old = op->params.order[axis];
        if (from->dims[old] == 1)
            continue;
        follows[old] = last >= 0 && old > last && qp_shape_product(from, last + 1, old) == 1;
        last = old;
    }
    qp_shape shape = QP_SCALAR_SHAPE;
    int32_t groups[QP_MAX_RANK] = { 0 }, order[QP_MAX_RANK] = { 0 }, count = 0;
    for (int axis = 0; axis < from->rank; axis++) {
        if (from->dims[axis] != 1 && !follows[axis])
            shape.dims[groups[axis] = shape.rank++] = from->dims[axis];
        else if (shape.rank)
            shape.dims[shape.rank - 1] *= from->dims[axis];
    }
    for (int axis = 0; axis < from->rank; axis++)
        if (from->dims[op->params.order[axis]] != 1 && !follows[op->params.order[axis]])
            order[count++] = groups[op->params.order[axis]];
    if (shape.rank > USUAL_RANK)
        return transpose_in_steps(ir, op->in[0], shape, order);
    return qp_ir_transpose(ir, qp_ir_reshape(ir, op->in[0], &shape), order);
}

/* As [the axes before it, the axis, the axes after it]. */
static qp_ir_value *around_axis(qp_ir *ir, qp_ir_value *x, const qp_shape *shape, int axis)
{
    return qp_ir_reshape(ir, x,
                         QP_SHAPE((int64_t)qp_shape_product(shape, 0, axis), shape->dims[axis],
                                  (int64_t)qp_shape_product(shape, axis + 1, shape->rank)));
}

static qp_ir_value *merge_concat(qp_ir *ir, const qp_ir_op *op)
{
    qp_ir_values parts = { 0 };
    for (size_t slot = 0; slot < op->in_count; slot++)
        qp_push(ir->ctx, &parts,
                around_axis(ir, op->in[slot], &op->in[slot]->shape, op->params.axis));
    return qp_ir_concat(ir, parts, 1);
}

/* With operands of one shape, an elementwise op needs one axis, and a product one for its batch. */
static qp_ir_value *broadcast_first(qp_ir *ir, const qp_ir_op *op)
{
    qp_ir_value *in[3];
    int rank = op->out->shape.rank, first_kept = rank - rows[op->code].matrix_axes;
    for (size_t slot = 0; slot < op->in_count; slot++) {
        qp_shape wide = op->out->shape;
        qp_shape merged = QP_VECTOR_SHAPE(qp_shape_product(&wide, 0, first_kept));
        for (int axis = first_kept; axis < rank; axis++)
            merged.dims[merged.rank++] = wide.dims[axis] = size_along(op->in[slot], op, axis);
        in[slot] = qp_ir_reshape(ir, qp_ir_broadcast(ir, op->in[slot], &wide), &merged);
    }
    qp_ir_draft draft = qp_ir_draft_of(op);
    draft.in = in;
    return qp_ir_add(ir, &draft);
}

/* Copies the op's parameters for the axis `from` to the axis `to` of `params`. */
static void copy_axis(const qp_ir_op *op, int from, qp_ir_params *params, int to)
{
    if (qp_ir_has(op, QP_IR_REDUCES)) {
        params->axes |= 1U << to;
    } else if (rows[op->code].has_strides) {
        params->slice.start[to] = op->params.slice.start[from];
        params->slice.stride[to] = op->params.slice.stride[from];
    } else if (qp_ir_has(op, QP_IR_PADS)) {
        params->pad.before[to] = op->params.pad.before[from];
    }
}

/* The parameters with which the op changes nothing. */
static qp_ir_params neutral_params(const qp_ir_op *op, int rank)
{
    qp_ir_params params = { 0 };
    for (int axis = 0; rows[op->code].has_strides && axis < rank; axis++)
        params.slice.stride[axis] = 1;
    return params;
}

qp_ir_value *qp_one_axis_at_a_time(qp_ir *ir, const qp_ir_op *op)
{
    qp_ir_value *in[] = { op->in[0], op->in[op->in_count - 1] };
    qp_shape shape = in[0]->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (class_of(op, 1, axis) == 0)
            continue;
        qp_ir_draft draft = qp_ir_draft_of(op);
        in[0] = around_axis(ir, in[0], &shape, axis);
        draft.shape = in[0]->shape;
        draft.in = in;
        draft.shape.dims[1] = shape.dims[axis] = op->out->shape.dims[axis];
        draft.params = neutral_params(op, 3);
        copy_axis(op, axis, &draft.params, 1);
        in[0] = qp_ir_add(ir, &draft);
    }
    return in[0];
}

static qp_ir_value *merge_in_groups(qp_ir *ir, const qp_ir_op *op, int most)
{
    /* Of any other op, only the first operand has the axes of the result. */
    bool broadcasts = qp_ir_has(op, QP_IR_IS_ELEMENTWISE) || rows[op->code].broadcasts;
    size_t operands = broadcasts ? op->in_count : 1;
    int groups[QP_MAX_RANK], count = group_axes(op, operands, groups);
    if (most && count > most)
        return broadcasts ? broadcast_first(ir, op) : qp_one_axis_at_a_time(ir, op);
    if (count == op->out->shape.rank)
        return NULL;

    qp_ir_draft draft = qp_ir_draft_of(op);
    qp_ir_value *in[3] = { 0 };
    for (size_t slot = 0; slot < op->in_count; slot++) {
        qp_shape shape = merged_shape(op->in[slot], op, groups, count);
        in[slot] = slot < operands && op->in[slot]->shape.rank
                       ? qp_ir_reshape(ir, op->in[slot], &shape)
                       : op->in[slot];
    }
    draft.in = in;
    draft.shape = merged_shape(op->out, op, groups, count);
    draft.params = broadcasts ? op->params : neutral_params(op, count);
    for (int axis = 0; axis < op->out->shape.rank; axis++)
        if (class_of(op, operands, axis) != 0)
            copy_axis(op, axis, &draft.params, groups[axis]);
    return qp_ir_add(ir, &draft);
}

qp_ir_value *qp_merge_axes(qp_ir *ir, qp_ir_op *op)
{
    int most = qp_kernel_of(ir->rule_data, op)->most_axes;
    if (op->out->shape.rank <= USUAL_RANK || (!most && !rows[op->code].broadcasts))
        return NULL;
    merger *merge = rows[op->code].merge;
    qp_ir_value *merged = merge ? merge(ir, op) : merge_in_groups(ir, op, most);
    if (merged)
        merged->given_range = op->out->given_range;
    return merged ? qp_ir_reshape(ir, merged, &op->out->shape) : NULL;
}
