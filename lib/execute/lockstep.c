#include "lib/execute/lockstep.h"

#include "lib/execute/sequence.h"

static size_t memory_size(const qp_lockstep *lockstep)
{
    return lockstep->program->buffers.size + QP_CACHE_LINE;
}

static char *memory_of(const qp_lockstep *lockstep, size_t position)
{
    return qp_cache_aligned(lockstep->memories[position]);
}

qp_lockstep qp_lockstep_new(qp_program *program, size_t count, qp_rounding first,
                            qp_rounding second)
{
    qp_lockstep lockstep = { program, count, 0, NULL, { first, second } };
    /* One large block could not reuse the pages that earlier passes have freed. */
    lockstep.memories = qp_new_array(program->ir->ctx, char *, count);
    for (size_t position = 0; position < count; position++)
        lockstep.memories[position] = qp_alloc_raw(program->ir->ctx, memory_size(&lockstep));
    for (size_t position = 0; position < count; position++)
        for (size_t i = 0; i < program->ir->inputs.count; i++)
            qp_program_load(
                program, i,
                qp_recorded_run(program->samples, qp_run_at(program->samples, position, count)),
                memory_of(&lockstep, position));
    return lockstep;
}

void qp_lockstep_release(const qp_lockstep *lockstep)
{
    for (size_t position = 0; position < lockstep->count; position++)
        qp_release(lockstep->program->ir->ctx, lockstep->memories[position], memory_size(lockstep));
}

typedef struct advance {
    const qp_lockstep *lockstep;
    size_t end;
    uint32_t steps; /* of the loop that `end` lies in, or 0 */
    qp_workspaces workspaces;
    atomic_size_t next_run;
} advance;

static void advance_on_thread(void *argument, size_t thread)
{
    advance *a = argument;
    const qp_program *program = a->lockstep->program;
    uint64_t denormals = qp_flush_denormals();
    qp_runner runner = { program, a->workspaces.of[thread], .memory = NULL };
    for (size_t position; !runner.has_stopped && (position = a->next_run++) < a->lockstep->count;) {
        runner.memory = memory_of(a->lockstep, position);
        runner.rounding = a->lockstep->roundings[position / 2 % 2];
        /* In a loop each run stops at another step, so that together they show all. */
        size_t last_step = a->steps ? qp_scattered_index(position, 1, a->steps) % a->steps : 0;
        runner.step = 0;
        for (size_t id = a->lockstep->next_op;
             (id != a->end || runner.step < last_step) && !runner.has_stopped;) {
            const qp_ir_op *op = program->ir->ops.items[id];
            qp_runner_run(&runner, op);
            id = qp_runner_next(&runner, op);
        }
    }
    qp_restore_denormals(denormals);
}

void qp_lockstep_advance(qp_lockstep *lockstep, size_t end)
{
    const uint64_t worth_threads = 4000000;
    qp_program *program = lockstep->program;
    qp_ir_op *const *ops = program->ir->ops.items;
    uint32_t steps = end < program->ir->ops.count ? ops[end]->steps : 0;
    uint64_t work = 0;
    for (size_t id = lockstep->next_op; id < end; id++)
        work += qp_ir_work(ops[id]) * lockstep->count;
    size_t reach = end;
    while (steps && ops[reach++]->code != QP_IR_REPEAT)
        continue;
    qp_program_prepare(program, lockstep->next_op, reach);
    advance a = { lockstep, end, steps,
                  qp_program_workspaces(program, work < worth_threads ? 1 : lockstep->count, 0),
                  0 };
    qp_for_each(program->ir->ctx, advance_on_thread, &a, a.workspaces.count);
    qp_workspaces_release(program->ir->ctx, &a.workspaces);
    qp_program_forget(program, lockstep->next_op, reach);
    /* A loop that was left unfinished starts again. */
    for (lockstep->next_op = end; steps && ops[lockstep->next_op]->code != QP_IR_LOOP;)
        lockstep->next_op--;
}

const void *qp_lockstep_data(const qp_lockstep *lockstep, size_t position, const qp_ir_value *value)
{
    return memory_of(lockstep, position) + lockstep->program->buffers.offsets[value->id];
}
