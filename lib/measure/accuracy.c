#include "lib/measure/accuracy.h"

/* A float value that is compared with its counterpart in the quantized model. Several may have the
 * same counterpart, and those form a list. The outputs' pairings come first. */
typedef struct pairing {
    const qp_ir_value *value;
    size_t next; /* the index of the next in its list, plus 1 */
} pairing;

typedef struct comparison {
    const qp_reference *reference;
    QP_VEC(pairing) pairings;
    size_t *firsts;             /* by the id of a quantized value: its first pairing, plus 1 */
    qp_difference *differences; /* by part and pairing */
} comparison;

static void observe(void *user, const qp_visit *visit, const qp_ir_value *quantized, void *data)
{
    const comparison *c = user;
    for (size_t i = c->firsts[quantized->id]; i; i = c->pairings.items[i - 1].next)
        qp_reference_compare(c->reference, visit->position, c->pairings.items[i - 1].value,
                             quantized, data,
                             &c->differences[visit->part * c->pairings.count + i - 1]);
}

static void pair(qp_ctx *ctx, comparison *c, const qp_ir_value *value, const qp_ir_value *quantized)
{
    qp_push(ctx, &c->pairings, (pairing){ value, c->firsts[quantized->id] });
    c->firsts[quantized->id] = c->pairings.count;
}

qp_accuracy qp_measure_accuracy(const qp_ir *ir, const qp_lowered *lowered,
                                const qp_samples *samples, const qp_reference *reference,
                                double progress_share)
{
    qp_ctx *ctx = ir->ctx;

    comparison c = { reference, .firsts = qp_new_array(ctx, size_t, lowered->ir->values.count) };
    for (size_t i = 0; i < ir->outputs.count; i++)
        pair(ctx, &c, ir->outputs.items[i].value, lowered->ir->outputs.items[i].value);
    QP_EACH (op, ir->ops)
        if (reference->excerpts[(*op)->out->id].data && (*op)->provenance.is_layer)
            pair(ctx, &c, (*op)->out, lowered->values[(*op)->out->id]);
    size_t count = c.pairings.count;
    c.differences = qp_new_array(ctx, qp_difference, QP_MOST_PARTS * count);
    qp_program *program = qp_program_new(lowered->ir, samples);
    qp_program_run(program,
                   &(qp_pass){ reference->runs, observe, &c, "measuring", progress_share, 0 });
    qp_program_release(program);

    const qp_sample_input *first = samples->inputs.items;
    size_t seen = reference->runs * first->batch;
    qp_accuracy a = { seen < first->length ? seen : first->length,
                      qp_new_array(ctx, qp_output_accuracy, ir->outputs.count), NAN, NAN,
                      qp_new_array(ctx, double, ir->values.count) };
    for (size_t id = 0; id < ir->values.count; id++)
        a.layer_snr_db[id] = NAN;
    for (size_t i = 0; i < count; i++) {
        const qp_ir_value *value = c.pairings.items[i].value;
        qp_difference total = qp_difference_total(c.differences + i, count);
        double snr = qp_ir_is_real(value) ? qp_difference_snr(total) : NAN;
        if (i >= ir->outputs.count) {
            a.layer_snr_db[value->id] = snr;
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
