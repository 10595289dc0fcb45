#include "lib/simplify/sums.h"

#include "lib/simplify/elements.h"

enum { LEAST_TERMS = 4 };

/* Where an element of a term lies in the tensor that the term was cut from. */
static qp_element origin_of(qp_ir *ir, qp_ir_value *term, size_t index)
{
    qp_element e = { term, (int64_t)index };
    while (qp_ir_made_by(e.value, QP_IR_SLICE) || qp_ir_made_by(e.value, QP_IR_RESHAPE)) {
        qp_spend(ir->ctx, 50);
        e = qp_step_back(e);
    }
    return e;
}

/* The terms of a tree of additions. It stops once it has more than `most`. */
static qp_ir_values list_terms(qp_ir *ir, const qp_ir_op *root, size_t most)
{
    qp_ir_values terms = { 0 }, pending = { 0 };
    qp_push(ir->ctx, &pending, root->out);
    while (pending.count && terms.count <= most) {
        qp_ir_value *x = qp_pop(pending);
        bool is_inner = x == root->out || (x->readers == 1 && !qp_is_known(x->given_range));
        const qp_ir_op *op = x->producer;
        qp_spend(ir->ctx, 10);
        if (is_inner && x->count == root->out->count &&
            (qp_ir_made_by(x, QP_IR_ADD) || qp_ir_made_by(x, QP_IR_RESHAPE)))
            for (size_t slot = 0; slot < op->in_count; slot++)
                qp_push(ir->ctx, &pending, op->in[slot]);
        else
            qp_push(ir->ctx, &terms, x);
    }
    return terms;
}

/* An element's index in the sum along these axes, or with `~axes` the number of its term. */
static size_t index_without(const qp_element *e, uint32_t axes)
{
    const qp_shape *shape = &e->value->shape;
    int64_t index = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if (!(axes >> axis & 1))
            index = index * shape->dims[axis] +
                    e->index / qp_stride_of(shape, axis) % shape->dims[axis];
    return (size_t)index;
}

/* Whether each term is another one of the slices of `x` across these axes. */
static bool are_slices(qp_ir *ir, qp_ir_values terms, const qp_ir_value *x, uint32_t axes)
{
    bool *is_met = qp_new_array(ir->ctx, bool, terms.count);
    QP_EACH (term, terms) {
        qp_element first = origin_of(ir, *term, 0);
        size_t number = index_without(&first, ~axes);
        if (first.value != x || (*term)->count * terms.count != x->count || number >= terms.count ||
            is_met[number])
            return false;
        is_met[number] = true;
        for (size_t i = 0; i < (*term)->count; i++) {
            qp_element e = origin_of(ir, *term, i);
            if (index_without(&e, axes) != i || index_without(&e, ~axes) != number)
                return false;
        }
    }
    return true;
}

/* It looks only at an addition whose second term holds the tensor's last element. */
qp_ir_value *qp_reduce_added_slices(qp_ir *ir, qp_ir_op *op)
{
    size_t count = op->out->count;
    if (op->code != QP_IR_ADD || !qp_ir_is_real(op->out) || op->out->is_exact || !count ||
        op->in[1]->count != count)
        return NULL;
    qp_element first = origin_of(ir, op->in[1], 0), last = origin_of(ir, op->in[1], count - 1);
    qp_ir_value *x = last.value;
    if (x->count < LEAST_TERMS * count || last.index + 1 != (int64_t)x->count)
        return NULL;
    uint32_t axes = 0;
    size_t slices = 1;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (index_without(&first, ~(1U << axis)) > 0) {
            axes |= 1U << axis;
            slices *= (size_t)x->shape.dims[axis];
        }
    qp_ir_values terms = list_terms(ir, op, slices);
    if (terms.count != slices || slices * count != x->count || !are_slices(ir, terms, x, axes))
        return NULL;
    return qp_ir_reshape(ir, qp_ir_reduce(ir, QP_IR_SUM, x, axes), &op->out->shape);
}
