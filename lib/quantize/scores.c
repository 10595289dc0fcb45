#include "lib/quantize/scores.h"

#include "lib/ir/families/elementwise.h"

enum { ROOM = 3, FARTHEST = 12 };

static bool is_function_of_one_value(const qp_ir_op *op)
{
    double number;
    return qp_ir_has(op, QP_IR_IS_ELEMENTWISE) &&
           (op->in_count == 1 ||
            (op->in_count == 2 && (op->in[0] == op->in[1] || qp_ir_is_scalar(op->in[1], &number))));
}

static float apply(const qp_ir *ir, const qp_ir_op *op, float x)
{
    float y;
    qp_ir_apply(ir->simd, op, &x, 1, &y);
    return y;
}

/* Whether it grows with the size of its operand, whatever the sign, as a square does. */
static bool takes_size(const qp_ir *ir, const qp_ir_op *op)
{
    return is_function_of_one_value(op) && apply(ir, op, -1) == apply(ir, op, 1) &&
           apply(ir, op, 2) > apply(ir, op, 1);
}

static void widen_score(qp_recipe *r, const qp_ir_value *output)
{
    const qp_ir_op *chain[FARTHEST], *op = output->producer;
    size_t length = 0;
    bool is_summed = false, is_score = false;
    for (; op && length + 1 < FARTHEST && qp_ir_is_real(op->out); op = op->in[0]->producer) {
        bool sums = qp_ir_has(op, QP_IR_REDUCES) && qp_ir_has(op, QP_IR_KEEPS_SCALE);
        if (!sums && !qp_ir_has(op, QP_IR_ALIASES) && !is_function_of_one_value(op))
            break;
        chain[length++] = op;
        is_score |= is_summed && takes_size(r->ir, op);
        is_summed |= sums;
    }
    if (!is_score || !op || op->code != QP_IR_SUB)
        return;
    chain[length++] = op;
    float factor = ROOM, size = 0; /* of the operand */
    while (length-- > 0) {
        op = chain[length];
        if (size > 0 && is_function_of_one_value(op))
            factor = fmaxf(apply(r->ir, op, size * factor) / apply(r->ir, op, size), 1);
        qp_value_recipe *v = &r->values[op->out->id];
        size = fmaxf(-v->range.low, v->range.high);
        if (!v->is_given && isfinite(2 * size * factor))
            v->range = (qp_interval){ v->range.low * factor, v->range.high * factor };
    }
}

void qp_make_room_for_scores(qp_recipe *r)
{
    QP_EACH (output, r->ir->outputs)
        widen_score(r, output->value);
}
