#include "lib/lower/rules/narrow_inputs.h"

#include "lib/device/device.h"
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

/* `causes` has, by the id of an input, the op for whose sake it becomes int32. */
static void narrow_inputs(qp_ir *ir, const qp_ir_op *const *causes)
{
    qp_ir_params check = { 0 };
    check.must_fit = true;
    qp_ir_value **checked = qp_new_array(ir->ctx, qp_ir_value *, ir->values.count);
    __typeof__(ir->ops) ops = ir->ops;
    ir->ops = (__typeof__(ir->ops)){ 0 };
    QP_EACH (input, ir->inputs) {
        qp_ir_value *x = input->value;
        if (!causes[x->id])
            continue;
        ir->provenance = causes[x->id]->provenance;
        qp_ir_draft narrow = { QP_IR_CAST, QP_IR_IN(x), check, QP_INT32 };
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

void qp_narrow_inputs(qp_ir *ir)
{
    narrow_inputs(ir, find_narrowing_casts(ir));
}

/* Its operands are int32 by now, but for constants and inputs. */
static qp_ir_value *compute_in_int32(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_params check = { 0 };
    check.must_fit = true;
    for (size_t slot = 0; slot < op->in_count; slot++)
        if (op->in[slot]->data && qp_is_wide_or_unsigned(op->in[slot]->dtype))
            qp_ir_set_operand(ir, op, slot,
                              qp_ir_add(ir, &(qp_ir_draft){ QP_IR_CAST, QP_IR_IN(op->in[slot]),
                                                            check, QP_INT32 }));
    qp_dtype old = op->out->dtype;
    bool is_cast = op->code == QP_IR_CAST;
    if (!qp_is_wide_or_unsigned(old))
        return is_cast && op->in[0]->dtype == old ? op->in[0] : NULL;

    /* A cast back from the int32 that stands for an input changes no value. */
    const qp_ir_op *before = qp_ir_made_by(op->in[0], QP_IR_CAST);
    bool wraps = old != QP_INT64 && qp_ir_is_integer(op->in[0]) &&
                 !qp_ir_has(op, QP_IR_COPIES | QP_IR_DECIDES) &&
                 !(is_cast && before && before->in[0]->dtype == old);
    qp_ir_draft draft = qp_ir_draft_of(op);
    draft.dtype = QP_INT32;
    if (old == QP_INT64 && qp_ir_has(op, QP_IR_IS_ELEMENTWISE) && qp_ir_is_integer(op->in[0]))
        draft.params = check;
    qp_ir_value *y =
        is_cast && op->in[0]->dtype == QP_INT32 ? op->in[0] : qp_ir_add_instead(ir, op, &draft);
    return wraps ? qp_ir_with_number(ir, QP_IR_FLOOR_MOD, y, qp_dtype_greatest(old) + 1) : y;
}

/* Bytes that are only cast to float can be read as codes. */
static bool is_read_as_codes(const qp_ir_value *x, const qp_ir_op *reader)
{
    return x->dtype == QP_UINT8 && x->readers == 1 && reader->code == QP_IR_CAST &&
           qp_ir_is_real(reader->out);
}

void qp_narrow_all_integers(qp_ir *ir)
{
    const qp_ir_op **readers = qp_new_array(ir->ctx, const qp_ir_op *, ir->values.count);
    QP_EACH (op, ir->ops)
        for (size_t slot = 0; slot < (*op)->in_count; slot++) {
            const qp_ir_value *x = (*op)->in[slot];
            if (qp_is_wide_or_unsigned(x->dtype) && !is_read_as_codes(x, *op))
                readers[x->id] = *op;
        }
    narrow_inputs(ir, readers);
    qp_ir_rewrite(ir, compute_in_int32);
}
