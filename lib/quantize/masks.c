#include "lib/quantize/masks.h"

/* Whether a huge operand may give a huge result. */
static bool carries_masks(const qp_ir_op *op)
{
    return qp_ir_has(op, QP_IR_COPIES) || op->code == QP_IR_ADD || op->code == QP_IR_SUB ||
           op->code == QP_IR_MUL || op->code == QP_IR_FAKE_QUANT;
}

/* Whether all very low values of its operand have the same effect. */
static bool ends_masks(const qp_ir_op *op)
{
    return qp_ir_has(op, QP_IR_TAKES_LARGEST) || op->code == QP_IR_LOGISTIC;
}

static bool is_huge(const qp_ir *ir, const qp_ir_value *constant)
{
    qp_interval found = ir->simd->extremes(constant->data, constant->count);
    return fmaxf(-found.low, found.high) >= 2 * QP_MASK_MAGNITUDE;
}

void qp_find_masked_values(qp_recipe *r)
{
    const qp_ir *ir = r->ir;
    /* By id: whether some reader, or the caller, would notice if very low values saturated. */
    bool *needs_low_values = qp_new_array(ir->ctx, bool, ir->values.count);
    QP_EACH (output, ir->outputs)
        needs_low_values[output->value->id] = true;
    for (size_t i = ir->ops.count; i-- > 0;) {
        const qp_ir_op *op = ir->ops.items[i];
        bool ignores_them = ends_masks(op) || (carries_masks(op) && !needs_low_values[op->out->id]);
        for (size_t slot = 0; slot < op->in_count; slot++)
            needs_low_values[op->in[slot]->id] |= !ignores_them;
    }
    QP_EACH (each, ir->ops) {
        const qp_ir_op *op = *each;
        if (!qp_ir_is_real(op->out) || needs_low_values[op->out->id] || ends_masks(op))
            continue;
        for (size_t slot = 0; carries_masks(op) && slot < op->in_count; slot++) {
            const qp_ir_value *x = op->in[slot];
            if (x->data && qp_ir_is_real(x) && is_huge(ir, x))
                r->values[x->id].is_masked = true;
            r->values[op->out->id].is_masked |= r->values[x->id].is_masked;
        }
    }
}

qp_interval qp_unmasked_extremes(const float *values, size_t count)
{
    qp_interval found = { 0, 0 };
    for (size_t i = 0; i < count; i++)
        if (isnan(values[i]))
            return (qp_interval){ NAN, NAN };
        else if (fabsf(values[i]) < QP_MASK_MAGNITUDE)
            found = qp_interval_union(found, (qp_interval){ values[i], values[i] });
    return found;
}

/* How far below the others a hidden value must lie. For a softmax, all hidden values together then
 * weigh 2% of the least that is not hidden. `margins` holds those of the later values. */
static float margin_of(const qp_recipe *r, const qp_ir_value *value, const float *margins)
{
    float margin = 0;
    QP_EACH (reader, r->readers[value->id]) {
        const qp_ir_op *op = *reader;
        margin = fmaxf(margin, !ends_masks(op) ? margins[op->out->id]
                               : qp_ir_has(op, QP_IR_COPIES | QP_IR_DECIDES)
                                   ? 0
                                   : 4 + logf((float)qp_ir_channels(value)));
    }
    return margin;
}

void qp_make_room_for_masks(qp_recipe *r)
{
    const qp_ir *ir = r->ir;
    float *margins = qp_new_array(ir->ctx, float, ir->values.count);
    r->mask_size = 1;
    for (size_t i = ir->ops.count; i-- > 0;) {
        const qp_ir_value *value = ir->ops.items[i]->out;
        qp_value_recipe *v = &r->values[value->id];
        if (!v->is_masked)
            continue;
        margins[value->id] = margin_of(r, value, margins);
        if (!v->is_given && v->range.high > v->range.low)
            v->range.low -= margins[value->id];
        if (qp_is_known(v->range))
            r->mask_size = fmaxf(r->mask_size, 2 * (v->range.high - v->range.low));
    }
    /* What is left is the mask alone, which may be added or subtracted. */
    QP_EACH (op, ir->ops) {
        qp_value_recipe *v = &r->values[(*op)->out->id];
        if (v->is_masked && !v->is_given && !(v->range.high > v->range.low))
            v->range = (qp_interval){ -r->mask_size, r->mask_size };
    }
}
