#include "lib/lower/narrow_inputs.h"

#include "lib/ir/rewrite.h"
#include "lib/kernels/elements.h"

static bool is_wider_than_int32(const qp_ir_value *x)
{
    return qp_ir_is_integer(x) && qp_dtype_greatest(x->dtype) > INT32_MAX;
}

/* Whether a large operand may give a large result. Indices do not, nor does the dividend of a
 * remainder. */
static bool passes_size_on(const qp_ir_op *op, size_t slot)
{
    static const uint8_t bounded_slots[QP_IR_COUNT] = {
        [QP_IR_FLOOR_MOD] = 1 << 0,
        [QP_IR_GATHER] = 1 << 1,
        [QP_IR_GATHER_ND] = 1 << 1,
        [QP_IR_UPDATE_SLICE] = 1 << 2,
    };
    bool only_decides = qp_ir_has(op, QP_IR_DECIDES) && !qp_ir_has(op, QP_IR_AVERAGES);
    return !only_decides && !(slot < 8 && bounded_slots[op->code] >> slot & 1);
}

/* By the id of a value: a cast to int32 that its values reach, or NULL. */
static const qp_ir_op **find_narrowing_casts(const qp_ir *ir)
{
    const qp_ir_op **casts = qp_new_array(ir->ctx, const qp_ir_op *, ir->values.count);
    for (size_t i = ir->ops.count; i-- > 0;) {
        const qp_ir_op *op = ir->ops.items[i];
        const qp_ir_op *cast =
            op->code == QP_IR_CAST && op->params.must_fit ? op : casts[op->out->id];
        for (size_t slot = 0; cast && slot < op->in_count; slot++)
            if (is_wider_than_int32(op->in[slot]) && passes_size_on(op, slot))
                casts[op->in[slot]->id] = cast;
    }
    return casts;
}

void qp_narrow_inputs(qp_ir *ir)
{
    const qp_ir_op **casts = find_narrowing_casts(ir);
    qp_ir_value **checked = qp_new_array(ir->ctx, qp_ir_value *, ir->values.count);
    __typeof__(ir->ops) ops = ir->ops;
    ir->ops = (__typeof__(ir->ops)){ 0 };
    QP_EACH (input, ir->inputs) {
        qp_ir_value *x = input->value;
        if (!casts[x->id])
            continue;
        ir->provenance = casts[x->id]->provenance;
        qp_ir_draft narrow = { QP_IR_CAST, QP_IR_IN(x), casts[x->id]->params, QP_INT32 };
        checked[x->id] = qp_ir_cast(ir, qp_ir_add(ir, &narrow), x->dtype);
    }
    QP_EACH (op, ops) {
        for (qp_ir_value **x = (*op)->in, **end = x + (*op)->in_count; x < end; x++)
            *x = checked[(*x)->id] ? checked[(*x)->id] : *x;
        qp_push(ir->ctx, &ir->ops, *op);
    }
    QP_EACH (output, ir->outputs)
        if (checked[output->value->id]) {
            output->value->is_output = false;
            output->value = checked[output->value->id];
            output->value->is_output = true;
        }
    qp_ir_prune(ir);
}
