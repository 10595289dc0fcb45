#include "lib/quantize/ranges.h"

#include "lib/ir/families/elementwise.h"
#include "lib/kernels/elements.h"
#include "lib/quantize/masks.h"
#include "lib/quantize/scores.h"
#include "lib/quantize/states.h"

static qp_interval trained_range(const qp_ir_op *op)
{
    qp_interval codes = op->params.fake.codes;
    /* A narrow range leaves one code out. With it back, the scale is the trained step. */
    if (codes.high - codes.low == 254)
        codes.low--;
    return (qp_interval){ codes.low * op->params.fake.step, codes.high * op->params.fake.step };
}

static qp_interval range_of(const qp_recipe *r, const qp_ir_value *x)
{
    if (!x->data)
        return r->values[x->id].range;
    return r->values[x->id].is_masked ? qp_unmasked_extremes(x->data, x->count)
                                      : r->ir->simd->extremes(x->data, x->count);
}

static qp_interval image_of(const qp_ir *ir, const qp_ir_op *op, qp_interval range)
{
    enum { POINTS = 257 };
    float points[POINTS], results[POINTS];
    for (size_t i = 0; i < POINTS; i++)
        points[i] = range.low + (range.high - range.low) * (float)i / (POINTS - 1);
    qp_ir_apply(ir->simd, op, points, POINTS, results);
    return ir->simd->extremes(results, POINTS);
}

/* Interval arithmetic. It would give a layer a range that is far too wide, so a layer gets none. */
static qp_interval range_from_operands(const qp_recipe *r, const qp_ir_op *op)
{
    const qp_ir_value *x = op->in[0];
    qp_quantization fixed = qp_kernel_of(r->device, op)->fixed;
    if (fixed.scale != 0)
        return (qp_interval){ fixed.scale * (float)(INT8_MIN - fixed.zero_point),
                              fixed.scale * (float)(INT8_MAX - fixed.zero_point) };
    if (op->code == QP_IR_CAST)
        return qp_dtype_size(x->dtype) > 1 ? QP_EMPTY_INTERVAL
                                           : (qp_interval){ (float)qp_dtype_least(x->dtype),
                                                            (float)qp_dtype_greatest(x->dtype) };
    qp_interval all = QP_EMPTY_INTERVAL;
    for (size_t slot = 0; slot < op->in_count; slot++) {
        qp_interval own =
            qp_ir_is_real(op->in[slot]) ? range_of(r, op->in[slot]) : (qp_interval){ 0, 0 };
        if (!qp_is_known(own))
            return own;
        all = qp_interval_union(all, own);
    }
    if (qp_ir_has(op, QP_IR_COPIES | QP_IR_AVERAGES | QP_IR_OUTLASTS_STEP))
        return all;
    if (op->code == QP_IR_DEPTHWISE && op->in[1]->count == qp_ir_channels(op->out))
        return qp_corners(QP_IR_ADD, qp_corners(QP_IR_MUL, range_of(r, x), range_of(r, op->in[1])),
                          op->in_count > 2 ? range_of(r, op->in[2]) : (qp_interval){ 0, 0 });
    if (!qp_ir_has(op, QP_IR_IS_ELEMENTWISE))
        return QP_EMPTY_INTERVAL;
    if (op->in_count == 1 || x == op->in[1] || (op->in[1]->data && op->in[1]->count == 1))
        return image_of(r->ir, op, range_of(r, x));
    /* That holds for the binary ops with an int8 kernel, such as sums and products. */
    bool peaks_at_corners = qp_has_kernel(r->device, op, 8);
    qp_interval first = qp_interval_union(range_of(r, x), (qp_interval){ 0, 0 });
    return peaks_at_corners ? qp_corners(op->code, first, range_of(r, op->in[1]))
                            : QP_EMPTY_INTERVAL;
}

const qp_ir_op *qp_range_inherited_from(const qp_recipe *r, const qp_ir_value *value)
{
    if (value->readers != 1 || value->is_output)
        return NULL;
    const qp_ir_op *reader = r->readers[value->id].items[0];
    bool only_clips =
        qp_ir_has(reader, QP_IR_COPIES) || reader->code == QP_IR_CLAMP || qp_is_quantizer(reader);
    /* An input keeps its own, since callers choose its codes. */
    bool is_narrowed_input =
        !value->producer && !qp_is_quantizer(reader) && reader->out->count < value->count;
    return only_clips && !is_narrowed_input ? reader : NULL;
}

static void take_readers_ranges(qp_recipe *r, const qp_ir_value *value)
{
    qp_value_recipe *v = &r->values[value->id];
    if (!qp_is_activation(value) || qp_ir_made_by(value, QP_IR_FAKE_QUANT))
        return;
    const qp_ir_op *reader_with_range = qp_range_inherited_from(r, value);
    QP_EACH (reader, r->readers[value->id])
        if (!reader_with_range && !qp_is_known(v->range) && qp_is_quantizer(*reader))
            reader_with_range = *reader;
    const qp_value_recipe *given =
        reader_with_range ? &r->values[reader_with_range->out->id] : NULL;
    if (given && qp_is_known(given->range) && (given->is_given || !v->is_given)) {
        v->range = given->range;
        v->is_given = given->is_given;
    }
}

static void take_ranges_backwards(qp_recipe *r)
{
    for (size_t i = r->ir->ops.count; i-- > 0;)
        take_readers_ranges(r, r->ir->ops.items[i]->out);
    QP_EACH (input, r->ir->inputs)
        take_readers_ranges(r, input->value);
}

static void derive_range(qp_recipe *r, const qp_ir_op *op)
{
    qp_interval range = range_from_operands(r, op);
    if (isfinite(range.low) && isfinite(range.high))
        r->values[op->out->id].range =
            (qp_interval){ qp_clamp(range.low, op->clamp), qp_clamp(range.high, op->clamp) };
}

/* Lets the states whose ranges are derived cover their next values too. Returns whether any grew.
 * One whose next value has no range has none either. */
static bool widen_states(qp_recipe *r, const qp_ir_op *repeat, const bool *is_derived)
{
    bool has_grown = false;
    for (size_t slot = 1; slot < repeat->in_count; slot += 2) {
        qp_interval *range = &r->values[repeat->in[slot]->id].range,
                    next = r->values[repeat->in[slot + 1]->id].range;
        if (!is_derived[repeat->in[slot]->id] || !qp_is_known(*range))
            continue;
        next = qp_is_known(next) ? qp_interval_union(*range, next) : next;
        has_grown |= !qp_interval_equal(*range, next);
        *range = next;
    }
    return has_grown;
}

/* Each round covers one more step. */
static void derive_loop_ranges(qp_recipe *r, const qp_ir_op *repeat, const bool *is_derived)
{
    qp_ir_readers body = qp_ir_body_of(r->ir, repeat);
    for (uint32_t step = 1; step < repeat->steps && widen_states(r, repeat, is_derived); step++) {
        QP_EACH (op, body)
            if (is_derived[(*op)->out->id] && (*op)->code != QP_IR_CARRY) {
                r->values[(*op)->out->id].range = QP_EMPTY_INTERVAL;
                derive_range(r, *op);
            }
        qp_spend(r->ir->ctx, 256 * body.count);
    }
}

static void derive_missing_ranges(qp_recipe *r)
{
    bool *is_derived = qp_new_array(r->ir->ctx, bool, r->ir->values.count);
    QP_EACH (each, r->ir->ops) {
        const qp_ir_op *op = *each;
        const qp_value_recipe *v = &r->values[op->out->id];
        /* A table's rows that no sample looked up count too. */
        bool looks_up = qp_ir_has(op, QP_IR_COPIES) && op->in[0]->data && op->in_count == 2 &&
                        qp_ir_is_integer(op->in[1]);
        if (op->code == QP_IR_REPEAT)
            derive_loop_ranges(r, op, is_derived);
        if (!qp_ir_is_real(op->out) || (qp_is_known(v->range) && (!looks_up || v->is_given)))
            continue;
        is_derived[op->out->id] = true;
        derive_range(r, op);
    }
    qp_release(r->ir->ctx, is_derived, r->ir->values.count);
}

void qp_recipe_set_ranges(qp_recipe *r, const qp_interval *measured)
{
    QP_EACH (each, r->ir->values) {
        const qp_ir_value *value = *each;
        const qp_ir_op *quantizer = qp_ir_made_by(value, QP_IR_FAKE_QUANT);
        qp_value_recipe *v = &r->values[value->id];
        v->range = quantizer ? trained_range(quantizer) : value->given_range;
        v->is_given = qp_is_known(v->range) && (quantizer || !v->is_masked);
        if (!v->is_given)
            v->range = measured ? measured[value->id] : QP_EMPTY_INTERVAL;
    }
    if (!measured)
        take_ranges_backwards(r);
    else
        qp_make_room_for_scores(r);
    qp_share_state_ranges(r);
    derive_missing_ranges(r);
    qp_make_room_for_masks(r);
    take_ranges_backwards(r);
}

bool qp_has_measured_range(const qp_recipe *r, const qp_ir_value *value)
{
    const qp_value_recipe *v = &r->values[value->id];
    return qp_is_activation(value) && !v->is_given && !v->is_masked &&
           !(value->producer && qp_kernel_of(r->device, value->producer)->fixed.scale != 0);
}
