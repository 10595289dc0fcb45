#include "lib/ir/ops.h"

#include "lib/ir/ir.h"

bool qp_ir_stops_after(const qp_ir_call *call, uint64_t steps, uint64_t *since_asked)
{
    enum { STEPS_PER_POLL = 1 << 20 };
    *since_asked += steps;
    if (*since_asked < STEPS_PER_POLL)
        return false;
    *since_asked = 0;
    return qp_must_stop(call->ctx);
}

uint64_t qp_ir_multiply_adds(const qp_ir_op *op)
{
    return qp_ir_info_of(op)->multiply_adds ? qp_ir_info_of(op)->multiply_adds(op) : 0;
}

uint64_t qp_ir_work(const qp_ir_op *op)
{
    /* In multiply-adds: what a call costs, and what an element or a weight costs to move. */
    enum { CALL = 2000, ELEMENT = 16, WEIGHT = 4 };
    if (qp_ir_has(op, QP_IR_ALIASES))
        return 0;
    uint64_t weights = qp_ir_has(op, QP_IR_IS_LAYER) ? op->in[1]->count : 0;
    return CALL + qp_ir_multiply_adds(op) + ELEMENT * (uint64_t)op->out->count + WEIGHT * weights;
}
