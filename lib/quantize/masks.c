#include "lib/quantize/masks.h"

#include <float.h>

/* What an op does to a mask, where its traits do not tell. */
enum { PASSES = 1, IGNORES_LOW_VALUES, GIVES_FLAGS, SELECTS, CLIPS_BELOW, CLIPS_ABOVE };
static const uint8_t roles[QP_IR_COUNT] = {
    [QP_IR_MUL] = PASSES,
    [QP_IR_FAKE_QUANT] = PASSES,
    [QP_IR_LOGISTIC] = IGNORES_LOW_VALUES,
    [QP_IR_CAST] = GIVES_FLAGS,
    [QP_IR_SELECT] = SELECTS,
    [QP_IR_MAXIMUM] = CLIPS_BELOW,
    [QP_IR_MINIMUM] = CLIPS_ABOVE,
};

/* Whether a huge operand may give a huge result. */
static bool carries_masks(const qp_ir_op *op)
{
    return qp_ir_has(op, QP_IR_COPIES | QP_IR_ADDS) || roles[op->code] == PASSES;
}

/* Whether all very low values of its operand have the same effect. */
static bool ends_masks(const qp_ir_op *op)
{
    return qp_ir_has(op, QP_IR_TAKES_LARGEST) || roles[op->code] == IGNORES_LOW_VALUES;
}

#define LEAST_MASK (2 * QP_MASK_MAGNITUDE)
/* No model multiplies a signal by this much, so what it multiplies is a mask. */
#define SURE_MASK 1e6F

/* What is known of a value before any sample has run. */
typedef struct facts {
    /* If it is made of constants and 0/1 values alone, its bounds. Otherwise they are empty. */
    qp_interval bounds;
    bool is_guess;         /* the bounds take an input for a 0/1 value */
    bool needs_low_values; /* a reader, or the caller, would notice if very low values saturated */
    bool is_pooled;        /* a reader gives out the largest of its values as they are */
    bool is_selected;      /* a reader chooses between it and another value */
} facts;

static facts facts_of_readers(const qp_ir_op *op, const facts *result)
{
    if (ends_masks(op))
        return (facts){ .is_pooled = qp_ir_has(op, QP_IR_COPIES | QP_IR_DECIDES) };
    return carries_masks(op) ? *result : (facts){ .needs_low_values = true };
}

/* A constant with values between the small and the huge ones is data. */
static qp_interval bounds_of_constant(const qp_ir *ir, const qp_ir_value *constant)
{
    for (const float *x = constant->data, *end = x + constant->count; x < end; x++)
        if (fabsf(*x) >= QP_MASK_MAGNITUDE && fabsf(*x) < LEAST_MASK)
            return QP_EMPTY_INTERVAL;
    qp_interval found = ir->simd->extremes(constant->data, constant->count),
                finite = { -FLT_MAX, FLT_MAX };
    return (qp_interval){ qp_clamp(found.low, finite), qp_clamp(found.high, finite) };
}

static void derive_bounds(const qp_ir *ir, const qp_ir_op *op, facts *all)
{
    facts *result = &all[op->out->id];
    qp_interval joined = QP_EMPTY_INTERVAL;
    bool is_known = carries_masks(op);
    result->is_guess = roles[op->code] == GIVES_FLAGS && op->in[0]->dtype != QP_BOOL;
    for (size_t slot = 0; carries_masks(op) && slot < op->in_count; slot++) {
        const qp_ir_value *x = op->in[slot];
        if (!qp_ir_is_real(x))
            continue;
        if (x->data && !qp_is_known(all[x->id].bounds))
            all[x->id].bounds = bounds_of_constant(ir, x);
        is_known &= qp_is_known(all[x->id].bounds);
        joined = qp_interval_union(joined, all[x->id].bounds);
        result->is_guess |= all[x->id].is_guess;
    }
    if (roles[op->code] == GIVES_FLAGS)
        result->bounds = (qp_interval){ 0, 1 };
    else if (is_known && (qp_ir_has(op, QP_IR_COPIES) || op->in_count == 1))
        result->bounds = joined;
    else if (is_known)
        result->bounds = qp_corners(op->code, all[op->in[0]->id].bounds, all[op->in[1]->id].bounds);
}

static facts *find_facts(const qp_ir *ir)
{
    facts *all = qp_new_array(ir->ctx, facts, ir->values.count);
    QP_EACH (value, ir->values) {
        facts *f = &all[(*value)->id];
        f->is_guess = !(*value)->producer && !(*value)->data;
        f->bounds = f->is_guess ? (qp_interval){ 0, 1 } : QP_EMPTY_INTERVAL;
        f->needs_low_values = (*value)->is_output;
    }
    for (size_t i = ir->ops.count; i-- > 0;) {
        const qp_ir_op *op = ir->ops.items[i];
        facts readers = facts_of_readers(op, &all[op->out->id]);
        for (size_t slot = 0; slot < op->in_count; slot++) {
            all[op->in[slot]->id].needs_low_values |= readers.needs_low_values;
            all[op->in[slot]->id].is_pooled |= readers.is_pooled;
            all[op->in[slot]->id].is_selected |= roles[op->code] == SELECTS;
        }
    }
    QP_EACH (op, ir->ops)
        if (qp_ir_is_real((*op)->out) && !all[(*op)->out->id].needs_low_values)
            derive_bounds(ir, *op, all);
    return all;
}

/* Whether an operand hides some of the op's other values: it is very low and takes their place, or
 * it is added to them, and is very low in some places only or the sum is selected in some. */
static bool is_mask(const qp_ir_op *op, size_t slot, const facts *all)
{
    const facts *f = &all[op->in[slot]->id];
    if (!qp_is_known(f->bounds))
        return false;
    bool is_subtracted = qp_ir_has(op, QP_IR_ADDS) && !qp_ir_has(op, QP_IR_COMMUTES) && slot == 1;
    qp_interval b = is_subtracted ? (qp_interval){ -f->bounds.high, -f->bounds.low } : f->bounds;
    if (b.low > -(f->is_guess && f->is_pooled ? SURE_MASK : LEAST_MASK))
        return false;
    if (qp_ir_has(op, QP_IR_ADDS))
        return fabsf(b.high) < QP_MASK_MAGNITUDE || all[op->out->id].is_selected;
    /* A maximum with a constant only clips. */
    return qp_ir_has(op, QP_IR_COPIES) && op->in_count > 1 && roles[op->code] != CLIPS_BELOW &&
           (b.high < QP_MASK_MAGNITUDE || roles[op->code] == CLIPS_ABOVE);
}

/* Marks a mask, and the huge values that it is made of. */
static void mark_sources(qp_recipe *r, qp_ir_value *mask, const facts *all)
{
    qp_ir_values pending = { 0 };
    qp_push(r->ir->ctx, &pending, mask);
    while (pending.count) {
        const qp_ir_value *x = qp_pop(pending);
        const facts *f = &all[x->id];
        if (r->values[x->id].is_masked || fmaxf(-f->bounds.low, f->bounds.high) < LEAST_MASK ||
            (!x->data && f->needs_low_values))
            continue;
        r->values[x->id].is_masked = true;
        for (size_t slot = 0; x->producer && slot < x->producer->in_count; slot++)
            qp_push(r->ir->ctx, &pending, x->producer->in[slot]);
    }
}

void qp_find_masked_values(qp_recipe *r)
{
    const facts *all = find_facts(r->ir);
    QP_EACH (each, r->ir->ops) {
        const qp_ir_op *op = *each;
        if (!qp_ir_is_real(op->out) || all[op->out->id].needs_low_values || ends_masks(op))
            continue;
        for (size_t slot = 0; carries_masks(op) && slot < op->in_count; slot++) {
            qp_ir_value *x = op->in[slot];
            bool hides = is_mask(op, slot, all);
            if (hides)
                mark_sources(r, x, all);
            r->values[op->out->id].is_masked |= r->values[x->id].is_masked && (hides || !x->data);
        }
    }
}

qp_interval qp_unmasked_extremes(const float *values, size_t count)
{
    enum { BLOCK = 1024 };
    qp_interval found = { 0, 0 };
    for (size_t first = 0; first < count; first += BLOCK) {
        float kept[BLOCK];
        size_t length = count - first < BLOCK ? count - first : BLOCK;
        for (size_t i = 0; i < length; i++)
            kept[i] = fabsf(values[first + i]) >= QP_MASK_MAGNITUDE ? 0 : values[first + i];
        qp_interval part = qp_simd_portable.extremes(kept, length);
        if (isnan(part.low))
            return part;
        found = qp_interval_union(found, part);
    }
    return found;
}

qp_interval qp_range_of_constant(const qp_recipe *r, const qp_ir_value *constant)
{
    qp_interval all = r->ir->simd->extremes(constant->data, constant->count);
    qp_interval masks = { all.low > -QP_MASK_MAGNITUDE ? 0 : -r->mask_size,
                          all.high < QP_MASK_MAGNITUDE ? 0 : r->mask_size };
    return r->values[constant->id].is_masked
               ? qp_interval_union(qp_unmasked_extremes(constant->data, constant->count), masks)
               : all;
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
