#include "lib/quantize/scores.h"

#include "lib/ir/families/elementwise.h"
#include "lib/quantize/masks.h"

enum { ROOM = 3 };
#define PAST 1.125F /* how far a range goes past a threshold */

/* How much of a score has been computed in a value. */
typedef struct part {
    enum { NOTHING, DIFFERENCE, SIZE, SCORE } stage;
    const qp_ir_op *difference;
    qp_interval wide;          /* its range with the room */
    const qp_ir_value *source; /* the operand that is furthest on; NULL for the difference itself */
    float goal;                /* that it must reach to pass a threshold; 0 if there is none */
    bool is_needed;            /* by a score that reaches an output */
} part;

static bool is_function_of(const qp_ir_op *op, const qp_ir_value *x)
{
    for (size_t slot = 0; slot < op->in_count; slot++)
        if (op->in[slot] != x && !qp_ir_is_scalar(op->in[slot], &(double){ 0 }))
            return false;
    return qp_ir_has(op, QP_IR_IS_ELEMENTWISE) && qp_ir_is_real(x) && qp_ir_is_real(op->out);
}

static float apply(const qp_recipe *r, const qp_ir_op *op, float x)
{
    float y;
    qp_ir_apply(r->ir->simd, op, &x, 1, &y);
    return y;
}

/* Whether it grows with the size of its operand, whatever the sign, as a square does. */
static bool takes_size(const qp_recipe *r, const qp_ir_op *op, const qp_ir_value *x)
{
    return is_function_of(op, x) && apply(r, op, -1) == apply(r, op, 1) &&
           apply(r, op, 2) > apply(r, op, 1);
}

static float size_of(qp_interval range)
{
    return fmaxf(-range.low, range.high);
}

static qp_interval including(qp_interval range, float a, float b)
{
    return qp_interval_union(range, (qp_interval){ fminf(a, b), fmaxf(a, b) });
}

/* The sign of a negated term may be in a layer's weights, so a sum counts if its terms cancel. */
static bool subtracts(const qp_recipe *r, const qp_ir_op *op)
{
    if (!qp_ir_has(op, QP_IR_ADDS) || !qp_is_activation(op->in[0]) || !qp_is_activation(op->in[1]))
        return false;
    qp_interval terms =
        qp_interval_union(r->values[op->in[0]->id].range, r->values[op->in[1]->id].range);
    return !qp_ir_has(op, QP_IR_COMMUTES) || size_of(r->values[op->out->id].range) < size_of(terms);
}

static bool carries(const qp_ir_op *op, const qp_ir_value *x, bool is_score)
{
    if (qp_ir_has(op, QP_IR_IS_LAYER)) /* a factor for each channel has become one */
        return !op->provenance.is_layer;
    if (qp_ir_has(op, QP_IR_IS_ELEMENTWISE) || op->code == QP_IR_BROADCAST)
        return !qp_is_quantizer(op) &&
               !(is_score && qp_ir_is_real(op->out) && op->out->count > x->count);
    return qp_ir_has(op, QP_IR_COPIES | QP_IR_AVERAGES | QP_IR_REDUCES);
}

static part part_of(const qp_recipe *r, const qp_ir_op *op, const part *parts)
{
    const qp_ir_value *x = op->in[0];
    for (size_t slot = 1; slot < op->in_count; slot++)
        x = parts[op->in[slot]->id].stage > parts[x->id].stage ? op->in[slot] : x;
    const part *from = &parts[x->id];
    qp_interval seen = r->values[op->out->id].range;
    if (from->stage < SIZE && subtracts(r, op))
        return (part){ DIFFERENCE, op, .wide = including(seen, ROOM * seen.low, ROOM * seen.high) };
    bool squares = from->stage == DIFFERENCE &&
                   (op->code == QP_IR_MUL || op->code == QP_IR_MATMUL) &&
                   parts[op->in[0]->id].difference == parts[op->in[1]->id].difference;
    if (!from->stage || !(squares || carries(op, x, from->stage == SCORE)))
        return (part){ .wide = seen };

    part p = { from->stage, from->difference, seen, .source = x };
    float size = size_of(r->values[x->id].range), growth = size_of(from->wide) / size;
    growth *= squares ? growth : 1;
    if (from->stage == DIFFERENCE && takes_size(r, op, x)) {
        squares = true;
        growth = apply(r, op, size_of(from->wide)) / apply(r, op, size);
    }
    growth = fmaxf(growth, 1);
    if (!squares && is_function_of(op, x)) {
        /* A tuned range may start at 0, which no score is near and a logarithm takes far away. */
        float low = from->wide.low < 0 ? from->wide.low : from->wide.high;
        p.wide = including(seen, apply(r, op, low), apply(r, op, from->wide.high));
    } else if (qp_ir_has(op, QP_IR_COPIES) && op->out->count >= x->count) {
        for (size_t slot = 0; slot < op->in_count; slot++)
            if (parts[op->in[slot]->id].stage && qp_ir_is_real(op->in[slot]))
                p.wide = qp_interval_union(p.wide, parts[op->in[slot]->id].wide);
    } else if (qp_ir_is_real(x)) {
        p.wide = including(seen, growth * seen.low, growth * seen.high);
    }
    if (squares)
        p.stage = SIZE;
    if (p.stage == SIZE && (qp_ir_has(op, QP_IR_REDUCES) || op->code == QP_IR_MATMUL))
        p.stage = SCORE;
    return p;
}

static void widen(qp_recipe *r, const qp_ir_value *x, qp_interval range)
{
    qp_value_recipe *v = &r->values[x->id];
    if (qp_is_activation(x) && !v->is_given && qp_is_known(v->range) &&
        isfinite(2 * size_of(range)))
        v->range = qp_interval_union(v->range, range);
}

/* A value saturates at the end of its range, and so would never pass a threshold beyond that. */
static void cover_threshold(qp_recipe *r, const qp_ir_value *x, const qp_ir_value *threshold,
                            part *parts)
{
    if (!threshold->data || !qp_ir_is_real(threshold))
        return;
    qp_interval all = qp_unmasked_extremes(threshold->data, threshold->count);
    parts[x->id].goal = fmaxf(parts[x->id].goal, PAST * all.high);
    qp_interval have = including(r->values[x->id].range, 0, 0);
    if (all.low < have.low || all.high > have.high)
        widen(r, x, including(all, PAST * all.low, PAST * all.high));
}

/* Where a threshold lies beyond the room, the operand must grow until the result can reach it. */
static void keep_up(const qp_recipe *r, const qp_ir_op *op, const part *p, part *operand)
{
    float *high = &operand->wide.high;
    if (qp_ir_has(op, QP_IR_ALIASES))
        operand->goal = *high = fmaxf(*high, p->goal);
    while (is_function_of(op, p->source) && apply(r, op, *high) < p->goal &&
           apply(r, op, PAST * *high) > apply(r, op, *high))
        operand->goal = *high *= PAST;
}

void qp_make_room_for_scores(qp_recipe *r)
{
    const qp_ir *ir = r->ir;
    part *parts = qp_new_array(ir->ctx, part, ir->values.count);
    QP_EACH (op, ir->ops)
        parts[(*op)->out->id] = part_of(r, *op, parts);
    QP_EACH (op, ir->ops)
        if (qp_ir_has(*op, QP_IR_DECIDES) && qp_ir_has(*op, QP_IR_IS_ELEMENTWISE))
            for (size_t slot = 0; slot < 2; slot++)
                cover_threshold(r, (*op)->in[slot], (*op)->in[!slot], parts);
    for (size_t i = ir->ops.count; i-- > 0;) {
        const qp_ir_op *op = ir->ops.items[i];
        const part *p = &parts[op->out->id];
        bool is_needed = p->is_needed || (op->out->is_output && p->stage == SCORE);
        for (size_t slot = 0; is_needed && p->source && slot < op->in_count; slot++) {
            part *operand = &parts[op->in[slot]->id];
            operand->is_needed |= operand->stage == parts[p->source->id].stage;
        }
        if (is_needed && p->goal > 0 && p->source && parts[p->source->id].stage == SCORE)
            keep_up(r, op, p, &parts[p->source->id]);
        if (is_needed)
            widen(r, op->out, p->wide);
    }
    qp_release(ir->ctx, parts, ir->values.count * sizeof *parts);
}
