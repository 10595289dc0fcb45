#include "lib/quantize/exact.h"

#include "lib/quantize/recipe.h"

static bool makes_steps(const qp_ir_op *op)
{
    if (!qp_ir_is_real(op->in[0]) || op->out->is_bytes)
        return false;
    for (size_t i = 0; op->code == QP_IR_FUNCTION && i < op->params.function.count; i++)
        if (qp_ir_table[op->params.function.steps[i].code].traits & QP_IR_ROUNDS)
            return true;
    return qp_ir_has(op, QP_IR_ROUNDS) ||
           (qp_ir_has(op, QP_IR_IS_ELEMENTWISE) && qp_ir_is_integer(op->out));
}

/* A factor for each channel has become a layer by now, and still is such arithmetic. */
static bool is_light_arithmetic(const qp_ir_op *op)
{
    if (qp_ir_has(op, QP_IR_IS_LAYER))
        return !op->provenance.is_layer;
    return !qp_is_quantizer(op) && !qp_ir_is_integer(op->out) &&
           qp_ir_has(op, QP_IR_IS_ELEMENTWISE | QP_IR_COPIES | QP_IR_REDUCES | QP_IR_DECIDES);
}

static bool joins_exact_values(const qp_ir_op *op, const bool *is_exact)
{
    size_t exact = 0, others = 0;
    for (size_t slot = 0; slot < op->in_count; slot++) {
        const qp_ir_value *x = op->in[slot];
        if (!x->data)
            *(is_exact[x->id] ? &exact : &others) += 1;
    }
    return qp_ir_has(op, QP_IR_IS_ELEMENTWISE) && exact > 1 && !others;
}

bool *qp_find_exact_ops(const qp_ir *ir)
{
    bool *ops = qp_new_array(ir->ctx, bool, ir->ops.count);
    bool *values =
        qp_new_array(ir->ctx, bool, 3 * ir->values.count); /* that those ops read or give */
    bool *follows_layer = values + ir->values.count,
         *gives_integers = follows_layer + ir->values.count;
    QP_EACH (op, ir->ops)
        for (size_t slot = 0; slot < (*op)->in_count; slot++)
            follows_layer[(*op)->out->id] |=
                (*op)->provenance.is_layer || follows_layer[(*op)->in[slot]->id];
    for (size_t i = ir->ops.count; i-- > 0;) {
        const qp_ir_op *op = ir->ops.items[i];
        uint32_t id = op->out->id;
        bool picks_bucket = gives_integers[id] && !follows_layer[id] && qp_ir_is_real(op->in[0]);
        ops[i] = makes_steps(op) || picks_bucket || (values[id] && is_light_arithmetic(op));
        for (size_t slot = 0; slot < op->in_count; slot++) {
            const qp_ir_value *x = op->in[slot];
            values[x->id] |= ops[i];
            gives_integers[x->id] |=
                x->dtype == QP_BOOL && (gives_integers[id] || qp_ir_is_integer(op->out));
        }
    }
    QP_EACH (each, ir->ops) {
        const qp_ir_op *op = *each;
        ops[op->id] |= joins_exact_values(op, values) && op->in[0] != op->in[1];
        values[op->out->id] |= ops[op->id];
    }
    qp_release(ir->ctx, values, 3 * ir->values.count);
    return ops;
}
