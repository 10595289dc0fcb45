#include "lib/execute/program.h"

#include "lib/execute/integer.h"
#include "lib/execute/sequence.h"
#include "lib/ir/families/layers.h"

#include <sys/param.h>

size_t qp_runs_within(const qp_samples *samples, uint64_t work, uint64_t budget, size_t least)
{
    uint64_t count = budget / (work + 1) > least ? budget / (work + 1) : least;
    return count < samples->runs ? (size_t)count : samples->runs;
}

/* A thread's workspace holds the values, then a kernel's operands and further results, then its
 * scratch memory. */
static size_t workspace_size(const qp_program *p)
{
    return QP_CACHE_LINE + p->values_size + p->most_operands * sizeof(void *) + p->scratch_size;
}

qp_program *qp_program_plan(const qp_ir *ir, const qp_samples *samples)
{
    qp_ctx *ctx = ir->ctx;
    qp_program *p =
        qp_clone(ctx, (qp_program){ ir, samples, qp_new_array(ctx, qp_ir_prepared, ir->ops.count),
                                    qp_buffers_plan(ir), .most_operands = 3 });
    QP_EACH (op, ir->ops) {
        size_t count = (*op)->in_count;
        QP_EACH_RESULT (result, *op)
            count += result != (*op)->out;
        p->most_operands = count > p->most_operands ? count : p->most_operands;
        p->work += qp_ir_work(*op);
    }
    return p;
}

/* Layers of one kind with the same weights, as in an unrolled loop, pack them once. Returns the
 * scratch memory that the ops need. */
static size_t prepare_ops(qp_program *p, size_t first, size_t end)
{
    qp_map packers = { 0 };
    size_t scratch_size = 0;
    for (size_t id = first; id < end; id++) {
        qp_ir_op *op = p->ir->ops.items[id];
        qp_ir_prepared *prepared = &p->prepared[id];
        if (qp_ir_has(op, QP_IR_IS_LAYER) && op->in[1]->readers != 1) {
            qp_str key = { (const char *)&op->in[1], sizeof(void *) };
            qp_ir_op **packer = (qp_ir_op **)qp_map_slot(p->ir->ctx, &packers, key);
            if (*packer && qp_ir_packs_alike(*packer, op))
                prepared->packed = p->prepared[(*packer)->id].packed;
            else
                *packer = op;
        }
        qp_kernel_prepare(p->ir, op, prepared);
        scratch_size =
            prepared->scratch_size > scratch_size ? prepared->scratch_size : scratch_size;
    }
    return scratch_size;
}

static void release_workspace(qp_program *p)
{
    if (p->workspace)
        qp_release(p->ir->ctx, p->workspace, workspace_size(p));
    p->workspace = NULL;
}

void qp_program_prepare(qp_program *p, size_t first, size_t end)
{
    size_t scratch_size = prepare_ops(p, first, end);
    if (p->workspace && scratch_size <= p->scratch_size)
        return;
    release_workspace(p);
    p->scratch_size = scratch_size;
    p->workspace = qp_alloc_raw(p->ir->ctx, workspace_size(p));
}

qp_workspaces qp_program_workspaces(const qp_program *p, size_t most, size_t more)
{
    return qp_workspaces_take(p->ir->ctx, p->workspace, workspace_size(p) + more, most);
}

void qp_program_forget(qp_program *p, size_t first, size_t end)
{
    for (size_t id = first; id < end; id++) {
        qp_release(p->ir->ctx, p->prepared[id].packed, p->prepared[id].packed_size);
        p->prepared[id] = (qp_ir_prepared){ 0 };
    }
}

qp_program *qp_program_new(const qp_ir *ir, const qp_samples *samples)
{
    qp_program *p = qp_program_plan(ir, samples);
    p->values_size = p->buffers.size;
    qp_program_prepare(p, 0, ir->ops.count);
    return p;
}

void qp_program_release(qp_program *p)
{
    release_workspace(p);
    qp_program_forget(p, 0, p->ir->ops.count);
}

static void *place_of(const qp_program *p, char *memory, const qp_ir_value *value)
{
    return value->data || value->weights ? value->data : memory + p->buffers.offsets[value->id];
}

/* For a quantized input, this rounds the samples as the file's user would. */
void *qp_program_load(const qp_program *p, size_t index, size_t run, char *memory)
{
    const qp_ir_value *value = p->ir->inputs.items[index].value;
    void *data = place_of(p, memory, value);
    if (!qp_sequence_fill(p->samples->picks[run], index, value, data))
        qp_samples_fill(p->samples, index, run, qp_ir_is_quantized(value), data);
    if (qp_ir_is_quantized(value))
        p->ir->simd->round(data, value->count, value->quantization.scale,
                           qp_code_range(value->dtype, value->quantization), 1, data);
    return data;
}

void qp_runner_run(qp_runner *runner, const qp_ir_op *op)
{
    enum { POLLED_WORK = 1 << 22 };
    const qp_program *p = runner->program;
    const void **in = (const void **)((char *)qp_cache_aligned(runner->workspace) + p->values_size);
    for (size_t slot = 0; slot < op->in_count; slot++)
        in[slot] = place_of(p, runner->memory, op->in[slot]);
    qp_ir_call call = { op,
                        in,
                        place_of(p, runner->memory, op->out),
                        op->clamp,
                        &p->prepared[op->id],
                        (void *)(in + p->most_operands),
                        p->ir->simd,
                        p->ir->ctx,
                        runner->rounding,
                        NULL,
                        (void **)in + op->in_count,
                        runner->step };
    size_t count = 0;
    for (const qp_ir_value *result = op->out->next_result; result; result = result->next_result)
        call.further_out[count++] = place_of(p, runner->memory, result);
    if (call.out != in[0])
        qp_kernel_run(&call);
    runner->fault = call.fault;
    /* A kernel may have returned early, and the ops after it must not read what it left. */
    runner->work += qp_ir_work(op);
    if (runner->work > POLLED_WORK || !qp_ir_has(op, QP_IR_IS_ELEMENTWISE | QP_IR_ALIASES)) {
        runner->has_stopped = qp_must_stop(p->ir->ctx);
        runner->work = 0;
    }
}

size_t qp_runner_next(qp_runner *runner, const qp_ir_op *op)
{
    if (op->code != QP_IR_REPEAT)
        return op->id + 1;
    runner->step = (runner->step + 1) % op->steps;
    return runner->step ? op->in[0]->producer->id : op->id + 1;
}

qp_snapshot qp_snapshot_new(const qp_program *p, size_t runs)
{
    uint64_t limit = qp_memory_limit(p->ir->ctx), most_bytes = MIN(64 << 20, limit / 8);
    size_t size = runs * p->buffers.size;
    if (size > most_bytes || p->ir->ctx->arena.held + 4 * size > limit || p->ir->states.count ||
        QP_ANY(op, p->ir->ops, (*op)->code == QP_IR_COLLECT))
        return (qp_snapshot){ 0 };
    return (qp_snapshot){ qp_alloc_raw(p->ir->ctx, size), .size = size };
}

typedef struct execution {
    const qp_program *program;
    const qp_pass *pass;
    atomic_size_t next_part, done;
    double first_fraction;
    qp_fault faults[QP_MOST_PARTS];
    qp_workspaces workspaces;
} execution;

static void *tally_of(const execution *e, size_t thread)
{
    return thread ? qp_cache_aligned(e->workspaces.of[thread] + workspace_size(e->program))
                  : e->pass->tally.memory;
}

/* The runs need not be in the order of the samples. */
static bool comes_before(const qp_samples *samples, size_t run, const qp_fault *fault)
{
    return !fault->op || samples->picks[run].batch < samples->picks[fault->run].batch;
}

/* Returns whether the part should go on. After a fault, it looks only for one in an earlier sample.
 */
static bool run_once(execution *e, char *workspace, qp_visit *visit)
{
    const qp_program *p = e->program;
    const qp_pass *pass = e->pass;
    qp_runner runner = { p, workspace, qp_cache_aligned(workspace), .rounding = pass->rounding };
    size_t run =
        pass->takes_first ? visit->position : qp_run_at(p->samples, visit->position, pass->count);
    if (!comes_before(p->samples, run, &e->faults[visit->part]))
        return true;
    const qp_snapshot *c = pass->snapshot;
    char *saved = c && c->memory ? c->memory + visit->position * p->buffers.size : NULL;
    size_t first = saved ? c->saved : 0;
    if (first)
        memcpy(runner.memory, saved, p->buffers.size);
    for (size_t i = 0; !first && i < p->ir->inputs.count; i++)
        pass->observe(pass->user, visit, p->ir->inputs.items[i].value,
                      qp_program_load(p, i, run, runner.memory));
    for (size_t id = first; id < p->ir->ops.count;) {
        if (saved && id == c->next && id > first)
            memcpy(saved, runner.memory, p->buffers.size);
        const qp_ir_op *op = p->ir->ops.items[id];
        qp_runner_run(&runner, op);
        if (runner.fault)
            e->faults[visit->part] = (qp_fault){ op, run, runner.fault };
        if (runner.fault || runner.has_stopped)
            return !runner.has_stopped && !pass->is_one_part;
        if (op->code != QP_IR_COLLECT)
            QP_EACH_RESULT (result, op)
                pass->observe(pass->user, visit, result, place_of(p, runner.memory, result));
        id = qp_runner_next(&runner, op);
        visit->step = runner.step;
    }
    return !qp_must_stop(p->ir->ctx);
}

static void run_on_thread(void *argument, size_t thread)
{
    execution *e = argument;
    const qp_pass *pass = e->pass;
    size_t parts = pass->is_one_part ? 1 : qp_part_count(pass->count);
    uint64_t denormals = qp_flush_denormals();
    for (qp_visit visit = { .tally = tally_of(e, thread) }; (visit.part = e->next_part++) < parts;)
        for (visit.position = visit.part;
             visit.position < pass->count && run_once(e, e->workspaces.of[thread], &visit);
             visit.position += parts) {
            double done = (double)++e->done / (double)pass->count;
            if (thread == 0 && pass->stage)
                qp_set_progress(e->program->ir->ctx, pass->stage,
                                e->first_fraction + (1 - e->first_fraction) * pass->share * done);
        }
    qp_restore_denormals(denormals);
}

const qp_fault *qp_first_fault(const qp_samples *samples, const qp_fault by_part[QP_MOST_PARTS])
{
    const qp_fault *first = NULL;
    for (const qp_fault *fault = by_part; fault < by_part + QP_MOST_PARTS; fault++)
        if (fault->op && (!first || comes_before(samples, fault->run, first)))
            first = fault;
    return first;
}

void qp_program_run(const qp_program *p, const qp_pass *pass)
{
    if (p->ir->states.count && !pass->is_one_part) {
        qp_sequence_run(p, pass);
        return;
    }
    qp_ctx *ctx = p->ir->ctx;
    execution e = { p, pass, .first_fraction = ctx->fraction };
    const qp_tally *tally = &pass->tally;
    e.workspaces = qp_program_workspaces(p, pass->is_one_part ? 1 : qp_part_count(pass->count),
                                         QP_CACHE_LINE + tally->size);
    for (size_t thread = 1; tally->size && thread < e.workspaces.count; thread++)
        memcpy(tally_of(&e, thread), tally->memory, tally->size);
    qp_for_each(ctx, run_on_thread, &e, e.workspaces.count);
    for (size_t thread = 1; tally->size && thread < e.workspaces.count; thread++)
        tally->merge(pass->user, tally_of(&e, thread));
    qp_workspaces_release(ctx, &e.workspaces);
    if (pass->snapshot)
        pass->snapshot->saved = pass->snapshot->next;
    const qp_fault *fault = qp_first_fault(p->samples, e.faults);
    if (fault)
        qp_fail(ctx, QP_ERR_INVALID_SAMPLES,
                "with %s, \"%.*s\" %s: correct the samples or the model",
                qp_samples_of_run(ctx, p->samples, fault->run).data, QP_SHOW(qp_ir_name(fault->op)),
                fault->what);
}
