#include "lib/execute/batch.h"

static size_t memory_size(const qp_batch *batch)
{
    return batch->count * batch->program->buffers.size + QP_CACHE_LINE;
}

static char *memory_of(const qp_batch *batch, size_t sample)
{
    return (char *)qp_cache_aligned(batch->memory) + sample * batch->program->buffers.size;
}

qp_batch qp_batch_new(qp_program *program, size_t count)
{
    qp_batch batch = { program, count, 0, NULL };
    batch.memory = qp_alloc_raw(program->ir->ctx, memory_size(&batch));
    for (size_t sample = 0; sample < count; sample++)
        for (size_t i = 0; i < program->ir->inputs.count; i++)
            qp_program_load(program, i, qp_run_at(program->samples, sample, count),
                            memory_of(&batch, sample));
    return batch;
}

void qp_batch_release(const qp_batch *batch)
{
    qp_release(batch->program->ir->ctx, batch->memory, memory_size(batch));
}

typedef struct advance {
    const qp_batch *batch;
    size_t end;
    atomic_size_t next_sample;
} advance;

static void advance_lane(void *argument, size_t lane)
{
    advance *a = argument;
    const qp_program *program = a->batch->program;
    uint64_t denormals = qp_flush_denormals();
    qp_lane state = { program, lane, .memory = NULL };
    for (size_t sample; !state.has_stopped && (sample = a->next_sample++) < a->batch->count;) {
        state.memory = memory_of(a->batch, sample);
        for (size_t id = a->batch->next_op; id < a->end && !state.has_stopped; id++)
            qp_lane_run(&state, program->ir->ops.items[id]);
    }
    qp_restore_denormals(denormals);
}

void qp_batch_advance(qp_batch *batch, size_t end)
{
    const uint64_t worth_threads = 4000000;
    const qp_program *program = batch->program;
    uint64_t work = 0;
    for (size_t id = batch->next_op; id < end; id++)
        work += qp_ir_work(program->ir->ops.items[id]) * batch->count;
    qp_for_each(program->ir->ctx, advance_lane, &(advance){ batch, end, 0 },
                work < worth_threads ? 1 : program->lane_count);
    batch->next_op = end;
}

const void *qp_batch_data(const qp_batch *batch, size_t sample, const qp_ir_value *value)
{
    return memory_of(batch, sample) + batch->program->buffers.offsets[value->id];
}
