#include "lib/simplify/decisions.h"

typedef enum origin {
    NO_LAYER, /* so its values may well be whole numbers, which lie right on a decision's edge */
    LAYER,    /* a trained layer's result, perhaps moved, scaled and shifted by constants */
    AFTER_LAYER
} origin;

/* How far back a decision needs its operand as the model computes it. */
typedef enum need {
    NOTHING,
    ORDER,     /* where the origin is NO_LAYER */
    THRESHOLD, /* also along functions of one value, since a clip gives whole numbers again */
    LEVEL      /* all the way back to a trained layer */
} need;

/* With weights that are whole numbers, as in a cumulative sum, a layer can be exact. */
static bool is_trained_layer(const qp_ir_op *op)
{
    const qp_ir_value *weights = qp_ir_has(op, QP_IR_IS_LAYER) ? op->in[1] : NULL;
    for (size_t i = 0; weights && i < weights->count; i++)
        if (qp_ir_get(weights, weights->data, i) != floor(qp_ir_get(weights, weights->data, i)))
            return true;
    return false;
}

static need need_of(const qp_ir_op *op)
{
    if (!qp_ir_is_real(op->in[0]))
        return NOTHING;
    if (qp_ir_has(op, QP_IR_DECIDES) || op->code == QP_IR_SIGN)
        return qp_ir_has(op, QP_IR_IS_ELEMENTWISE) ? THRESHOLD : ORDER;
    return qp_ir_has(op, QP_IR_ROUNDS) || qp_ir_is_integer(op->out) ? LEVEL : NOTHING;
}

static origin origin_of(const qp_ir_op *op, const origin *origins)
{
    if (is_trained_layer(op))
        return LAYER;
    origin found = NO_LAYER;
    bool is_discrete = !qp_ir_is_real(op->out) || need_of(op) > ORDER;
    for (size_t slot = 0; !is_discrete && slot < op->in_count; slot++)
        found = origins[op->in[slot]->id] ? AFTER_LAYER : found;
    bool folds = op->in_count == 1 ? qp_ir_has(op, QP_IR_COPIES)
                                   : qp_ir_has(op, QP_IR_IS_AFFINE) && op->in[1]->data;
    return folds ? origins[op->in[0]->id] : found;
}

static bool is_function_of_one_value(const qp_ir_op *op)
{
    size_t tensors = 0;
    for (size_t slot = 0; slot < op->in_count; slot++)
        tensors += !op->in[slot]->data || op->in[slot]->count > 1;
    return tensors == 1 && qp_ir_has(op, QP_IR_IS_ELEMENTWISE | QP_IR_COPIES);
}

void qp_mark_exact_values(qp_ir *ir)
{
    origin *origins = qp_new_array(ir->ctx, origin, ir->values.count);
    need *needs = qp_new_array(ir->ctx, need, ir->values.count);
    QP_EACH (op, ir->ops)
        origins[(*op)->out->id] = origin_of(*op, origins);
    for (size_t i = ir->ops.count; i-- > 0;) {
        const qp_ir_op *op = ir->ops.items[i];
        origin from = origins[op->out->id];
        need wanted = from == LAYER || !qp_ir_is_real(op->out) ? NOTHING : needs[op->out->id];
        if (wanted == THRESHOLD && !is_function_of_one_value(op))
            wanted = ORDER;
        op->out->is_exact = wanted > (from == NO_LAYER ? NOTHING : ORDER);
        wanted = need_of(op) > wanted ? need_of(op) : wanted;
        for (size_t slot = 0; slot < op->in_count; slot++)
            if (wanted > needs[op->in[slot]->id])
                needs[op->in[slot]->id] = wanted;
    }
}
