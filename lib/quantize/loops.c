#include "lib/quantize/loops.h"

#include "lib/quantize/states.h"

void qp_set_loop_codings(qp_recipe *r, const qp_ir_op *op)
{
    qp_coding *in = r->ops[op->id].operands;
    if (qp_leaves_loop(op))
        in[0] = r->values[op->out->id].coding = r->values[op->in[0]->id].coding;
    for (size_t slot = 1; op->code == QP_IR_REPEAT && slot < op->in_count; slot += 2)
        in[slot] = in[slot + 1] = r->values[op->in[slot]->id].coding;
}

static bool adopt_coding(qp_recipe *r, const qp_ir_value *state, qp_coding next)
{
    const qp_ir_value *first = state->producer->in[0];
    qp_coding *have = &r->values[state->id].coding;
    if (have->grid.scale == 0 || next.grid.scale == 0 ||
        (have->dtype == next.dtype && qp_quantization_equal(have->grid, next.grid)) ||
        !qp_coding_holds(next, first->data ? r->ir->simd->extremes(first->data, first->count)
                                           : r->values[first->id].range))
        return false;
    *have = next;
    return true;
}

bool qp_adopt_carried_codings(qp_recipe *r)
{
    bool has_changed = false;
    QP_EACH (op, r->ir->ops)
        for (size_t slot = 1; (*op)->code == QP_IR_REPEAT && slot < (*op)->in_count; slot += 2)
            has_changed |=
                adopt_coding(r, (*op)->in[slot], r->values[(*op)->in[slot + 1]->id].coding);
    return has_changed;
}
