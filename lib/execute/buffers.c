#include "lib/execute/buffers.h"

/* By id: the position of the last op that reads a value, or else of the one that computes it. */
static uint32_t *find_last_uses(const qp_ir *ir)
{
    uint32_t *last = qp_new_array(ir->ctx, uint32_t, ir->values.count);
    QP_EACH (op, ir->ops) {
        QP_EACH_RESULT (result, *op)
            last[result->id] = (*op)->id;
        for (size_t slot = 0; slot < (*op)->in_count; slot++)
            last[(*op)->in[slot]->id] = (*op)->id;
    }
    return last;
}

static bool is_constant(const qp_ir_value *value)
{
    return value->data || value->weights;
}

typedef struct gap {
    size_t start, end;
} gap;

typedef struct planner {
    qp_ctx *ctx;
    QP_VEC(gap) gaps; /* in order; the last has no end */
    qp_buffers buffers;
} planner;

static size_t padded_size(const qp_ir_value *value)
{
    return (qp_ir_size(value) / QP_CACHE_LINE + 1) * QP_CACHE_LINE;
}

static void remove_gap(planner *p, gap *place)
{
    memmove(place, place + 1, (size_t)(p->gaps.items + --p->gaps.count - place) * sizeof *place);
}

/* Takes the lowest place that fits, so that the same few addresses stay in the cache. */
static void take(planner *p, const qp_ir_value *value)
{
    gap *place = p->gaps.items;
    while (place->end - place->start < padded_size(value))
        place++;
    p->buffers.offsets[value->id] = place->start;
    place->start += padded_size(value);
    p->buffers.size = place->start > p->buffers.size ? place->start : p->buffers.size;
    if (place->start == place->end)
        remove_gap(p, place);
}

static void give_back(planner *p, const qp_ir_value *value)
{
    gap freed = { p->buffers.offsets[value->id],
                  p->buffers.offsets[value->id] + padded_size(value) };
    qp_reserve(p->ctx, &p->gaps, 1);
    gap *next = p->gaps.items;
    while (next->start < freed.end)
        next++;
    if (next > p->gaps.items && next[-1].end == freed.start) {
        freed.start = next[-1].start;
        remove_gap(p, --next);
    }
    if (next->start == freed.end) {
        next->start = freed.start;
        return;
    }
    memmove(next + 1, next, (size_t)(p->gaps.items + p->gaps.count++ - next) * sizeof *next);
    *next = freed;
}

static void give_back_after(planner *p, const qp_ir_op *op, const qp_ir_value *owner,
                            uint32_t *last)
{
    if (owner && last[owner->id] == op->id) {
        give_back(p, owner);
        last[owner->id] = UINT32_MAX;
    }
}

static bool aliases(const qp_ir_op *op)
{
    return qp_ir_has(op, QP_IR_ALIASES) && !is_constant(op->in[0]);
}

/* What a loop reads from before it, and what outlasts its steps, is kept to its end. */
static void keep_through_loops(const qp_ir *ir, const qp_ir_value **owners, uint32_t *last)
{
    uint32_t end = 0;
    for (size_t id = ir->ops.count; id-- > 0;) {
        const qp_ir_op *op = ir->ops.items[id];
        end = op->code == QP_IR_REPEAT ? op->id : end;
        for (size_t slot = 0; op->steps && slot < op->in_count; slot++) {
            const qp_ir_value *owner = owners[op->in[slot]->id];
            if (owner && !(owner->producer && owner->producer->steps) && last[owner->id] < end)
                last[owner->id] = end;
        }
        if (qp_ir_has(op, QP_IR_OUTLASTS_STEP) && last[op->out->id] < end)
            last[op->out->id] = end;
    }
}

static void take_for_all_steps(planner *p, const qp_ir *ir, const qp_ir_op *loop)
{
    for (qp_ir_op **op = &ir->ops.items[loop->id]; (*op)->code != QP_IR_REPEAT; op++)
        if (qp_ir_has(*op, QP_IR_OUTLASTS_STEP))
            take(p, (*op)->out);
}

qp_buffers qp_buffers_plan(const qp_ir *ir)
{
    planner p = { ir->ctx, .buffers.offsets = qp_new_array(ir->ctx, size_t, ir->values.count) };
    qp_push(ir->ctx, &p.gaps, (gap){ 0, SIZE_MAX });
    uint32_t *last = find_last_uses(ir);
    /* By id: the value whose memory a value uses, which is another one after a reshape. */
    const qp_ir_value **owners = qp_new_array(ir->ctx, const qp_ir_value *, ir->values.count);
    QP_EACH (input, ir->inputs)
        take(&p, owners[input->value->id] = input->value);
    QP_EACH (op, ir->ops)
        QP_EACH_RESULT (result, *op) {
            const qp_ir_value *owner = aliases(*op) ? owners[(*op)->in[0]->id] : result;
            owners[result->id] = owner;
            if (last[result->id] > last[owner->id])
                last[owner->id] = last[result->id];
        }
    keep_through_loops(ir, owners, last);
    uint32_t start = 0; /* of the last loop */
    QP_EACH (each, ir->ops) {
        const qp_ir_op *op = *each;
        if (op->id % 1024 == 0)
            qp_poll(ir->ctx);
        if (op->code == QP_IR_LOOP)
            take_for_all_steps(&p, ir, ir->ops.items[start = op->id]);
        if (aliases(op))
            p.buffers.offsets[op->out->id] = p.buffers.offsets[op->in[0]->id];
        else if (!qp_ir_has(op, QP_IR_OUTLASTS_STEP))
            QP_EACH_RESULT (result, op)
                take(&p, result);
        for (qp_ir_op **reader = op->code == QP_IR_REPEAT ? &ir->ops.items[start] : each;
             reader <= each; reader++)
            for (size_t slot = 0; slot < (*reader)->in_count; slot++)
                give_back_after(&p, op, owners[(*reader)->in[slot]->id], last);
        QP_EACH_RESULT (result, op)
            give_back_after(&p, op, owners[result->id], last);
    }
    return p.buffers;
}

static uint64_t stored_size(const qp_ir_value *value)
{
    return is_constant(value) ? 0 : value->count * qp_dtype_size(value->dtype);
}

uint64_t qp_peak_activation_bytes(const qp_ir *ir)
{
    uint32_t *last = find_last_uses(ir);
    uint64_t held = 0;
    QP_EACH (input, ir->inputs)
        held += stored_size(input->value);
    uint64_t peak = held;
    QP_EACH (each, ir->ops) {
        const qp_ir_op *op = *each;
        QP_EACH_RESULT (result, op)
            held += stored_size(result);
        uint64_t in_all = held;
        for (int i = 0; qp_ir_has(op, QP_IR_CALLS) && i < 2 && op->params.subgraphs[i]; i++)
            in_all += qp_peak_activation_bytes(op->params.subgraphs[i]);
        peak = in_all > peak ? in_all : peak;
        QP_EACH_RESULT (result, op)
            held -= result->readers ? 0 : stored_size(result);
        for (size_t slot = 0; slot < op->in_count; slot++)
            if (last[op->in[slot]->id] == op->id && !op->in[slot]->is_output) {
                held -= stored_size(op->in[slot]);
                last[op->in[slot]->id] = UINT32_MAX;
            }
    }
    return peak;
}
