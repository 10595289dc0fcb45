#include "lib/execute/sequence.h"

#include <stdlib.h>

/* Running */

static const size_t UNSEEN = SIZE_MAX;

/* A run of the pass, or one that only leads up to such a run. */
typedef struct step {
    qp_pick pick;
    size_t position; /* in the pass, or UNSEEN */
    bool continues;  /* from the step before it, and not from a recorded state */
} step;

typedef QP_VEC(step) steps;

/* A state, and room for two of its values: the one that a step reads, and the one it leaves. */
typedef struct carry {
    const qp_ir_value *input, *output;
    char *values;
} carry;

typedef struct feedback {
    const qp_pass *pass;
    steps steps;
    QP_VEC(carry) carries;
} feedback;

static int compare_steps(const void *a, const void *b)
{
    const qp_pick *first = &((const step *)a)->pick, *second = &((const step *)b)->pick;
    if (first->sequence != second->sequence)
        return first->inputs->is_validation - second->inputs->is_validation;
    return first->batch < second->batch ? -1 : first->batch > second->batch;
}

static steps list_steps(qp_ctx *ctx, const qp_samples *samples, const qp_pass *pass)
{
    step *wanted = qp_new_array(ctx, step, pass->count);
    for (size_t i = 0; i < pass->count; i++)
        wanted[i] =
            (step){ samples->picks[pass->takes_first ? i : qp_run_at(samples, i, pass->count)],
                    .position = i };
    qsort(wanted, pass->count, sizeof *wanted, compare_steps);
    steps all = { 0 };
    for (size_t i = 0; i < pass->count; i++) {
        qp_pick pick = wanted[i].pick;
        size_t end = pick.batch, recorded = end - end % pick.sequence->stride;
        bool continues = i && wanted[i - 1].pick.sequence == pick.sequence &&
                         wanted[i - 1].pick.batch + 1 >= recorded;
        for (pick.batch = continues ? wanted[i - 1].pick.batch + 1 : recorded; pick.batch <= end;
             pick.batch++, continues = true)
            qp_push(ctx, &all,
                    (step){ pick, pick.batch == end ? wanted[i].position : UNSEEN, continues });
    }
    qp_release(ctx, wanted, pass->count * sizeof *wanted);
    return all;
}

static char *value_before(const carry *c, size_t step_index)
{
    return c->values + step_index % 2 * qp_ir_size(c->input);
}

/* The pass's observer sees a state after it is fed back, and may change it before it is kept. */
static void feed_back(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    const feedback *f = user;
    const step *s = &f->steps.items[visit->position];
    if (!value->producer && s->continues)
        QP_EACH (c, f->carries)
            if (c->input == value)
                memcpy(data, value_before(c, visit->position), qp_ir_size(value));
    qp_visit seen = *visit;
    seen.position = s->position;
    seen.part = s->position % qp_part_count(f->pass->count);
    if (s->position != UNSEEN)
        f->pass->observe(f->pass->user, &seen, value, data);
    if (value->is_output)
        QP_EACH (c, f->carries)
            if (c->output == value)
                memcpy(value_before(c, visit->position + 1), data, qp_ir_size(value));
}

void qp_sequence_run(const qp_program *program, const qp_pass *pass)
{
    const qp_ir *ir = program->ir;
    qp_ctx *ctx = ir->ctx;
    feedback f = { pass, .steps = list_steps(ctx, program->samples, pass) };
    QP_EACH (state, ir->states) {
        carry c = { ir->inputs.items[state->input].value, ir->outputs.items[state->output].value,
                    NULL };
        c.values = qp_alloc(ctx, 2, qp_ir_size(c.input));
        /* No run computes an output that is a constant. */
        for (size_t i = 0; c.output->data && i < 2; i++)
            memcpy(value_before(&c, i), c.output->data, qp_ir_size(c.input));
        qp_push(ctx, &f.carries, c);
    }
    qp_samples ordered = *program->samples;
    ordered.runs = f.steps.count;
    ordered.picks = qp_new_array(ctx, qp_pick, ordered.runs);
    for (size_t run = 0; run < ordered.runs; run++)
        ordered.picks[run] = f.steps.items[run].pick;
    qp_program in_order = *program;
    in_order.samples = &ordered;
    qp_program_run(&in_order, &(qp_pass){ ordered.runs, feed_back, &f, pass->stage, pass->share,
                                          .rounding = pass->rounding, .is_one_part = true,
                                          .tally = pass->tally });
    qp_release(ctx, ordered.picks, ordered.runs * sizeof *ordered.picks);
    qp_release(ctx, f.steps.items, f.steps.capacity * sizeof *f.steps.items);
    QP_EACH (c, f.carries)
        qp_release(ctx, c->values, 2 * qp_ir_size(c->input));
}

/* Recording */

static char *recorded_at(const qp_sequence *sequence, size_t index, const qp_ir_value *input,
                         size_t run)
{
    return sequence->recorded[index] + run / sequence->stride * qp_ir_size(input);
}

bool qp_sequence_fill(qp_pick pick, size_t index, const qp_ir_value *input, void *out)
{
    if (!pick.sequence || !pick.sequence->recorded[index])
        return false;
    memcpy(out, recorded_at(pick.sequence, index, input, pick.batch), qp_ir_size(input));
    return true;
}

typedef struct recorder {
    const qp_ir *ir;
    const qp_sequence *sequence;
} recorder;

static void record(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    const recorder *r = user;
    if (value->producer || !visit->position || visit->position % r->sequence->stride)
        return;
    QP_EACH (state, r->ir->states)
        if (r->ir->inputs.items[state->input].value == value)
            memcpy(recorded_at(r->sequence, state->input, value, visit->position), data,
                   qp_ir_size(value));
}

void qp_record_sequence(const qp_ir *ir, qp_samples *samples)
{
    const size_t most_bytes = 32 << 20, least_records = 4;
    if (!ir->states.count || !samples->runs)
        return;
    size_t size = 1;
    QP_EACH (state, ir->states)
        size += qp_ir_size(ir->inputs.items[state->input].value);
    size_t most = most_bytes / size > least_records ? most_bytes / size : least_records;
    qp_sequence *sequence =
        qp_clone(ir->ctx, (qp_sequence){ (samples->runs + most - 1) / most,
                                         qp_new_array(ir->ctx, char *, ir->inputs.count) });
    QP_EACH (state, ir->states) {
        size_t bytes = qp_ir_size(ir->inputs.items[state->input].value);
        sequence->recorded[state->input] =
            qp_alloc(ir->ctx, (samples->runs - 1) / sequence->stride + 1, bytes);
        if (state->first)
            memcpy(sequence->recorded[state->input], state->first, bytes);
    }
    for (size_t run = 0; run < samples->runs; run++)
        samples->picks[run].sequence = sequence;
    qp_program *program = qp_program_new(ir, samples);
    qp_program_run(program, &(qp_pass){ samples->runs, record, &(recorder){ ir, sequence },
                                        "calibrating", .share = 0.1 });
    qp_program_release(program);
}
