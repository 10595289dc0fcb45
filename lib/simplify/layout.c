#include "lib/simplify/layout.h"

qp_ir_value *qp_constant_by_channel(qp_ir *ir, qp_ir_value *constant, const qp_shape *shape,
                                    size_t channels)
{
    int first = 0;
    while (first < constant->shape.rank && constant->shape.dims[first] == 1)
        first++;
    qp_shape tail = { .rank = constant->shape.rank - first };
    memcpy(tail.dims, shape->dims + shape->rank - tail.rank, (size_t)tail.rank * sizeof *tail.dims);
    int64_t period = qp_shape_count(&tail);
    if (channels % (size_t)period)
        return NULL;
    qp_ir_value *x = qp_ir_broadcast(ir, qp_ir_remove_axes(ir, constant, (1U << first) - 1), &tail);
    x = qp_ir_broadcast(ir, qp_ir_reshape(ir, x, QP_SHAPE(period)),
                        QP_SHAPE((int64_t)channels / period, period));
    return qp_ir_reshape(ir, x, &QP_VECTOR_SHAPE(channels));
}

/* If all operands but the constants come from reshapes, or from transposes with one order: one of
 * those ops. Else NULL. */
static const qp_ir_op *common_producer(const qp_ir_op *op, qp_ir_code code)
{
    const qp_ir_op *common = NULL;
    for (size_t slot = 0; slot < op->in_count; slot++) {
        const qp_ir_op *own = qp_ir_made_by(op->in[slot], code);
        if (op->in[slot]->data)
            continue;
        if (!own || own->out->shape.rank != op->out->shape.rank ||
            (common &&
             memcmp(own->params.order, common->params.order, sizeof own->params.order) != 0))
            return NULL;
        common = own;
    }
    return common;
}

static qp_ir_value *add_moved_up(qp_ir *ir, const qp_ir_op *op, qp_ir_draft *draft,
                                 qp_ir_value **in)
{
    draft->in = in;
    qp_ir_value *moved = qp_ir_add(ir, draft);
    moved->given_range = op->out->given_range;
    moved->is_exact = op->out->is_exact;
    return moved;
}

static qp_ir_value *sink_reshape(qp_ir *ir, const qp_ir_op *op, const qp_ir_op *reshape)
{
    const qp_ir_value *unshaped = reshape->in[0];
    qp_ir_value *in[3];
    for (size_t slot = 0; slot < op->in_count; slot++) {
        qp_ir_value *x = op->in[slot];
        if (!x->data)
            in[slot] = x->readers == 1 && x->count == op->out->count &&
                               qp_shapes_equal(&x->producer->in[0]->shape, &unshaped->shape)
                           ? x->producer->in[0]
                           : NULL;
        else if (x->count == 1)
            in[slot] = qp_ir_reshape(ir, x, &QP_SCALAR_SHAPE);
        else if (x->count == unshaped->count)
            in[slot] = qp_ir_reshape(ir, x, &unshaped->shape);
        else
            in[slot] = qp_constant_by_channel(ir, x, &op->out->shape, qp_ir_channels(unshaped));
        if (!in[slot])
            return NULL;
    }
    qp_ir_draft draft = qp_ir_draft_of(op);
    return qp_ir_reshape(ir, add_moved_up(ir, op, &draft, in), &op->out->shape);
}

static qp_ir_value *sink_transpose(qp_ir *ir, const qp_ir_op *op, const qp_ir_op *transpose)
{
    const int32_t *order = transpose->params.order;
    int rank = op->out->shape.rank;
    int32_t inverse[QP_MAX_RANK] = { 0 };
    qp_ir_draft draft = qp_ir_draft_of(op);
    for (int axis = 0; axis < rank; axis++) {
        inverse[order[axis]] = axis;
        draft.shape.dims[order[axis]] = op->out->shape.dims[axis];
        if (qp_ir_has(op, QP_IR_PADS))
            draft.params.pad.before[order[axis]] = op->params.pad.before[axis];
    }
    if (op->code == QP_IR_CONCAT)
        draft.params.axis = order[op->params.axis];
    qp_ir_value **in = qp_new_array(ir->ctx, qp_ir_value *, op->in_count);
    for (size_t slot = 0; slot < op->in_count; slot++) {
        in[slot] = op->in[slot];
        while (in[slot]->shape.rank && in[slot]->shape.rank < rank)
            in[slot] = qp_ir_insert_axis(ir, in[slot], 0);
        in[slot] = in[slot]->shape.rank ? qp_ir_transpose(ir, in[slot], inverse) : in[slot];
    }
    return qp_ir_transpose(ir, add_moved_up(ir, op, &draft, in), order);
}

/* The builder makes one op of two in a row. */
static qp_ir_value *join_reshapes(qp_ir *ir, qp_ir_op *op)
{
    return qp_ir_made_by(op->in[0], op->code) ? qp_ir_reshape(ir, op->in[0], &op->out->shape)
                                              : NULL;
}

static qp_ir_value *join_transposes(qp_ir *ir, qp_ir_op *op)
{
    return qp_ir_made_by(op->in[0], op->code) ? qp_ir_transpose(ir, op->in[0], op->params.order)
                                              : NULL;
}

static qp_ir_value *move_up(qp_ir *ir, qp_ir_op *op)
{
    const qp_ir_op *before = common_producer(op, QP_IR_TRANSPOSE);
    if (before)
        return sink_transpose(ir, op, before);
    before = qp_ir_has(op, QP_IR_IS_ELEMENTWISE) ? common_producer(op, QP_IR_RESHAPE) : NULL;
    return before ? sink_reshape(ir, op, before) : NULL;
}

qp_ir_value *qp_sink_layout(qp_ir *ir, qp_ir_op *op)
{
    static qp_ir_rule *const rules[QP_IR_COUNT] = {
        [QP_IR_RESHAPE] = join_reshapes,
        [QP_IR_TRANSPOSE] = join_transposes,
        [QP_IR_CONCAT] = move_up,
    };
    qp_ir_rule *rule = qp_ir_has(op, QP_IR_IS_ELEMENTWISE | QP_IR_PADS) ? move_up : rules[op->code];
    return rule ? rule(ir, op) : NULL;
}
