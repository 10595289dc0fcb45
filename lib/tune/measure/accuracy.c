#include "lib/tune/measure/accuracy.h"

/* A float value, and the file's value that is compared with it. The outputs come first. */
typedef struct pairing {
    const qp_ir_value *value;
    size_t next; /* the next pairing of the same value of the file, plus 1 */
} pairing;

typedef struct comparison {
    const qp_reference *reference;
    QP_VEC(pairing) pairings;
    size_t *firsts;             /* by the id of a file's value: its first pairing, plus 1 */
    qp_difference *differences; /* by part and pairing */
} comparison;

static void observe(void *user, const qp_visit *visit, const qp_ir_value *found, void *data)
{
    const comparison *c = user;
    for (size_t i = c->firsts[found->id]; i; i = c->pairings.items[i - 1].next)
        qp_reference_compare(c->reference, visit->position, c->pairings.items[i - 1].value, found,
                             data, &c->differences[visit->part * c->pairings.count + i - 1]);
}

static void pair(qp_ctx *ctx, comparison *c, const qp_ir_value *value, const qp_ir_value *found)
{
    qp_push(ctx, &c->pairings, (pairing){ value, c->firsts[found->id] });
    c->firsts[found->id] = c->pairings.count;
}

qp_accuracy qp_measure_accuracy(const qp_ir *ir, const qp_lowered *lowered,
                                const qp_samples *samples, const qp_reference *reference,
                                double share)
{
    qp_ctx *ctx = ir->ctx;
    const qp_ir *file = lowered->file;
    comparison c = { reference, .firsts = qp_new_array(ctx, size_t, file->values.count) };
    for (size_t i = 0; i < ir->outputs.count; i++)
        pair(ctx, &c, ir->outputs.items[i].value, file->outputs.items[i].value);
    QP_EACH (op, ir->ops)
        if (reference->excerpts[(*op)->out->id].data && (*op)->provenance.is_layer)
            pair(ctx, &c, (*op)->out, lowered->values[(*op)->out->id]);
    size_t count = c.pairings.count;
    c.differences = qp_new_array(ctx, qp_difference, QP_MOST_PARTS * count);
    qp_program *program = qp_program_new(file, samples);
    qp_program_run(program, &(qp_pass){ reference->runs, observe, &c, "measuring", share, 0 });
    qp_program_release(program);

    const qp_sample_input *first = samples->inputs.items;
    size_t seen = reference->runs * first->batch;
    qp_accuracy a = { seen < first->length ? seen : first->length,
                      qp_new_array(ctx, qp_output_accuracy, ir->outputs.count), NAN, NAN,
                      qp_new_array(ctx, double, ir->values.count) };
    for (size_t id = 0; id < ir->values.count; id++)
        a.results_db[id] = NAN;
    for (size_t i = 0; i < count; i++) {
        const qp_ir_value *value = c.pairings.items[i].value;
        qp_difference total = qp_difference_total(c.differences + i, count);
        double snr = qp_ir_is_real(value) ? qp_difference_snr(total) : NAN;
        if (i >= ir->outputs.count) {
            a.results_db[value->id] = snr;
            continue;
        }
        a.outputs[i] =
            (qp_output_accuracy){ snr, total.rows ? total.agreeing_rows / total.rows : NAN };
        a.snr_db = fmin(a.snr_db, snr);
        a.agreement = fmin(a.agreement, a.outputs[i].agreement);
    }
    qp_release(ctx, c.differences, QP_MOST_PARTS * count * sizeof *c.differences);
    return a;
}
