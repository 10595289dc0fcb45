#include "lib/execute/buffers.h"

#include "lib/execute/placement.h"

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

static size_t padded_size(const qp_ir_value *value)
{
    return (qp_ir_size(value) / QP_CACHE_LINE + 1) * QP_CACHE_LINE;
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

/* By id: the value whose memory a value uses, which is another one after a reshape. */
static const qp_ir_value **find_owners(const qp_ir *ir, uint32_t *last)
{
    const qp_ir_value **owners = qp_new_array(ir->ctx, const qp_ir_value *, ir->values.count);
    QP_EACH (input, ir->inputs)
        owners[input->value->id] = input->value;
    QP_EACH (op, ir->ops)
        QP_EACH_RESULT (result, *op) {
            const qp_ir_value *owner = aliases(*op) ? owners[(*op)->in[0]->id] : result;
            owners[result->id] = owner;
            if (last[result->id] > last[owner->id])
                last[owner->id] = last[result->id];
        }
    return owners;
}

qp_buffers qp_buffers_plan(const qp_ir *ir)
{
    size_t count = ir->values.count;
    uint32_t *last = find_last_uses(ir);
    const qp_ir_value **owners = find_owners(ir, last);
    keep_through_loops(ir, owners, last);
    qp_block *blocks = qp_new_array(ir->ctx, qp_block, count);
    for (size_t id = 0; id < count; id++)
        if (owners[id] && owners[id]->id == id)
            blocks[id] = (qp_block){ padded_size(owners[id]), .last = last[id] };
    uint32_t start = 0; /* of the last loop */
    QP_EACH (op, ir->ops) {
        start = (*op)->code == QP_IR_LOOP ? (*op)->id : start;
        QP_EACH_RESULT (result, *op)
            blocks[result->id].first = qp_ir_has(*op, QP_IR_OUTLASTS_STEP) ? start : (*op)->id;
    }
    qp_buffers buffers = { qp_new_array(ir->ctx, size_t, count),
                           qp_place_by_time(ir->ctx, blocks, count) };
    for (size_t id = 0; id < count; id++)
        buffers.offsets[id] = owners[id] ? blocks[owners[id]->id].offset : 0;
    qp_release(ir->ctx, blocks, count * sizeof *blocks);
    return buffers;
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
