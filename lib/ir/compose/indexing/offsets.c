#include "lib/ir/compose/indexing/offsets.h"

#include "lib/ir/compose/constants.h"
#include "lib/ir/compose/sizes.h"

qp_ir_value *qp_ir_list_item(qp_ir *ir, qp_ir_value *list, int index)
{
    qp_ir_require(ir, qp_ir_is_integer(list) && (size_t)index < list->count,
                  "its bounds have the wrong type or length");
    const qp_ir_op *cast = qp_ir_made_by(list, QP_IR_CAST);
    qp_ir_value *items = cast && qp_ir_made_by(cast->in[0], QP_IR_CONCAT) ? cast->in[0] : list;
    items = qp_ir_reshape(ir, items, &QP_VECTOR_SHAPE(items->count));
    qp_ir_value *item = qp_ir_slice_axis(ir, items, 0, index, 1, 1);
    return qp_ir_cast(ir, qp_ir_reshape(ir, item, &QP_SCALAR_SHAPE), list->dtype);
}

qp_ir_value *qp_ir_from_start(qp_ir *ir, qp_ir_value *indices, const int64_t *sizes, size_t count)
{
    qp_ir_value *ends = qp_ir_list(ir, indices->dtype, sizes, count);
    ends = count == 1 ? qp_ir_reshape(ir, ends, &QP_SCALAR_SHAPE) : ends;
    qp_ir_value *is_negative = qp_ir_with_number(ir, QP_IR_LESS, indices, 0);
    return qp_ir_select(ir, is_negative, qp_ir_binary(ir, QP_IR_ADD, indices, ends), indices);
}

qp_ir_value *qp_ir_slice_from(qp_ir *ir, qp_ir_value *x, int axis, qp_ir_value *start,
                              int64_t count, int64_t stride)
{
    if (start->data)
        return qp_ir_slice_axis(ir, x, axis, qp_ir_read_integer(ir, start), count, stride);
    qp_ir_require(ir, count >= 0 && count <= x->shape.dims[axis],
                  "its slice reaches outside its operand");
    qp_ir_value *indices = qp_ir_reshape(ir, qp_ir_cast(ir, start, QP_INT32), QP_SHAPE(1));
    qp_ir_value *steps = qp_ir_sequence(ir, QP_INT32, 0, (double)stride, (double)count);
    indices = count == 1 ? indices : qp_ir_binary(ir, QP_IR_ADD, indices, steps);
    return qp_ir_gather(ir, x, indices, axis, 0);
}

/* factor * base[index] + offset */
typedef struct affine {
    const qp_ir_value *base;
    size_t index;
    double factor, offset;
} affine;

/* Each of these moves the base back over the op that computes it, or returns false. */

static bool through_move(affine *a, const qp_ir_op *op)
{
    size_t slot = 0;
    bool is_list = op->out->shape.rank == 1;
    if (op->code == QP_IR_CONCAT && is_list)
        for (; a->index >= op->in[slot]->count; slot++)
            a->index -= op->in[slot]->count;
    else if (op->code == QP_IR_SLICE && is_list)
        a->index =
            (size_t)(op->params.slice.start[0] + (int64_t)a->index * op->params.slice.stride[0]);
    else if (op->code != QP_IR_RESHAPE && op->code != QP_IR_CAST)
        return false;
    a->base = op->in[slot];
    return true;
}

static bool through_arithmetic(affine *a, const qp_ir_op *op)
{
    bool multiplies = op->code == QP_IR_MUL;
    if (!multiplies && !qp_ir_has(op, QP_IR_ADDS))
        return false;
    const qp_ir_value *x = op->in[0], *constant = op->in[1];
    if (!constant->data || (x->count != 1 && x->count != op->out->count) ||
        (constant->count != 1 && constant->count != op->out->count))
        return false;
    double number = qp_ir_get(constant, constant->data, a->index % constant->count);
    if (multiplies)
        a->factor *= number;
    else
        a->offset += a->factor * (qp_ir_has(op, QP_IR_COMMUTES) ? number : -number);
    *a = (affine){ x, a->index % x->count, a->factor, a->offset };
    return true;
}

static affine affine_form(qp_ir *ir, const qp_ir_value *scalar)
{
    affine a = { scalar, 0, 1, 0 };
    for (const qp_ir_op *op; (op = a.base->producer) && qp_ir_is_integer(op->in[0]);) {
        qp_spend(ir->ctx, 10 + op->in_count);
        if (!through_move(&a, op) && !through_arithmetic(&a, op))
            break;
    }
    return a;
}

qp_ir_value *qp_ir_slice_between(qp_ir *ir, qp_ir_value *x, int axis, qp_ir_value *start,
                                 qp_ir_value *stop, int64_t stride)
{
    qp_ir_require(ir, start && stop, QP_SLICE_SIZE_VARIES);
    qp_ir_require(ir, stride, "its stride is zero");
    affine from = affine_form(ir, start), to = affine_form(ir, stop);
    qp_ir_require(ir, from.base == to.base && from.index == to.index && from.factor == to.factor,
                  QP_SLICE_SIZE_VARIES);
    double count = fmin(fmax(ceil((to.offset - from.offset) / (double)stride), 0), INT32_MAX);
    start = qp_ir_from_start(ir, qp_ir_cast(ir, start, QP_INT32), &x->shape.dims[axis], 1);
    return qp_ir_slice_from(ir, x, axis, start, (int64_t)count, stride);
}

qp_ir_value *qp_ir_roll(qp_ir *ir, qp_ir_value *x, int axis, qp_ir_value *shift)
{
    int64_t size = x->shape.dims[axis];
    if (!shift->data) {
        qp_ir_value *places = qp_ir_sequence(ir, QP_INT32, 0, 1, (double)size);
        places = qp_ir_binary(ir, QP_IR_SUB, places, qp_ir_cast(ir, shift, QP_INT32));
        return qp_ir_gather(ir, x, qp_ir_with_number(ir, QP_IR_FLOOR_MOD, places, (double)size),
                            axis, 0);
    }
    int64_t tail = (qp_ir_read_integer(ir, shift) % size + size) % size;
    qp_ir_value *parts[] = { qp_ir_slice_axis(ir, x, axis, size - tail, tail, 1),
                             qp_ir_slice_axis(ir, x, axis, 0, size - tail, 1) };
    return qp_ir_concat(ir, (qp_ir_values){ parts, 2, 2 }, axis);
}

qp_ir_value *qp_ir_reverse_sequences(qp_ir *ir, qp_ir_value *x, qp_ir_value *lengths,
                                     int batch_axis, int step_axis)
{
    int64_t batch = x->shape.dims[batch_axis], size = x->shape.dims[step_axis];
    qp_ir_require(ir,
                  batch_axis != step_axis && qp_ir_is_integer(lengths) &&
                      (int64_t)lengths->count == batch,
                  "it does not have one length for each sequence");
    lengths = qp_ir_reshape(ir, qp_ir_cast(ir, lengths, QP_INT32), QP_SHAPE(batch, 1));
    qp_ir_value *steps = qp_ir_sequence(ir, QP_INT32, 0, 1, (double)size);
    qp_ir_value *mirrored =
        qp_ir_binary(ir, QP_IR_SUB, lengths, qp_ir_with_number(ir, QP_IR_ADD, steps, 1));
    qp_ir_value *sources =
        qp_ir_select(ir, qp_ir_with_number(ir, QP_IR_LESS, mirrored, 0), steps, mirrored);
    if (batch == 1)
        return qp_ir_gather(ir, x, qp_ir_reshape(ir, sources, QP_SHAPE(size)), step_axis, 0);
    int32_t swap[QP_MAX_RANK] = { 0, 1, 2, 3, 4, 5, 6, 7 };
    swap[0] = batch_axis;
    swap[batch_axis] = 0;
    x = qp_ir_gather(ir, qp_ir_transpose(ir, x, swap), sources, swap[step_axis], 1);
    return qp_ir_transpose(ir, x, swap);
}
