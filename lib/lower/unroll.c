#include "lib/lower/unroll.h"

#include "lib/lower/rules/pieces.h"

typedef struct unroller {
    qp_ir *ir;
    const qp_ir_op *repeat;
    uint32_t first_op;
    qp_ir_value **now, **before; /* by the id of a value of the body: its copy in a step */
    qp_ir_values *collected;     /* by the position of a COLLECT in the body */
} unroller;

static qp_ir_value *copy_of(const unroller *u, qp_ir_value *x)
{
    return qp_ir_repeats(x) > 1 ? u->now[x->id] : x;
}

static qp_ir_value *state_at(const unroller *u, const qp_ir_op *carry, uint32_t step)
{
    size_t slot = 1;
    while (u->repeat->in[slot] != carry->out)
        slot += 2;
    return step ? u->before[u->repeat->in[slot + 1]->id] : carry->in[0];
}

/* Returns NULL for the ops whose results no other op of a step reads. */
static qp_ir_value *add_copy(const unroller *u, const qp_ir_op *op, uint32_t step)
{
    qp_ir *ir = u->ir;
    if (op->code == QP_IR_CARRY)
        return state_at(u, op, step);
    if (op->code == QP_IR_ROW)
        return qp_ir_slice_axis(ir, op->in[0], 1, step, 1, 1);
    if (op->code == QP_IR_COLLECT)
        qp_push(ir->ctx, &u->collected[op->id - u->first_op],
                qp_ir_reshape(ir, copy_of(u, op->in[0]), QP_SHAPE(1, (int64_t)op->in[0]->count)));
    if (qp_ir_has(op, QP_IR_CONTROLS))
        return NULL;
    qp_ir_draft draft = qp_ir_draft_of(op);
    qp_ir_value **in = qp_new_array(ir->ctx, qp_ir_value *, op->in_count);
    for (size_t slot = 0; slot < op->in_count; slot++)
        in[slot] = copy_of(u, op->in[slot]);
    draft.in = in;
    return qp_ir_add(ir, &draft);
}

void qp_unroll_loop(qp_ir *ir, const qp_device *device, qp_ir_readers body,
                    qp_ir_readers after_loop)
{
    unroller u = { ir,
                   body.items[body.count - 1],
                   body.items[0]->id,
                   qp_new_array(ir->ctx, qp_ir_value *, ir->values.count),
                   qp_new_array(ir->ctx, qp_ir_value *, ir->values.count),
                   qp_new_array(ir->ctx, qp_ir_values, body.count) };
    for (uint32_t step = 0; step < u.repeat->steps; step++) {
        qp_ir_value **spare = u.before;
        u.before = u.now;
        u.now = spare;
        QP_EACH (op, body) {
            ir->provenance = (*op)->provenance;
            qp_ir_value *copy = add_copy(&u, *op, step);
            for (const qp_ir_value *x = (*op)->out; x && copy;
                 x = x->next_result, copy = copy->next_result)
                u.now[x->id] = copy;
        }
    }
    QP_EACH (op, after_loop) {
        const qp_ir_op *collect = qp_ir_made_by((*op)->in[0], QP_IR_COLLECT);
        qp_ir_value *x = collect ? qp_join(ir, device, u.collected[collect->id - u.first_op], 0)
                                 : u.now[(*op)->in[0]->id];
        (*op)->out->replacement = qp_ir_reshape(ir, x, &(*op)->out->shape);
    }
}
