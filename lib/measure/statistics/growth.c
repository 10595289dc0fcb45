#include "lib/measure/statistics/growth.h"

#include "lib/execute/sequence.h"

enum { QUARTERS = 4 };

/* Whether its largest magnitude rises clearly from each quarter of the sequence to the next. That
 * of a count rises by a third at least. */
static bool grows(const qp_ir *ir, const qp_samples *samples, size_t index)
{
    const float least_growth = 1.2F;
    const qp_ir_value *input = ir->inputs.items[index].value;
    float *values = qp_alloc_raw(ir->ctx, qp_ir_size(input)), peaks[QUARTERS] = { 0 };
    for (size_t run = 0; run < samples->runs; run += samples->picks->sequence->stride) {
        qp_sequence_fill(samples->picks[run], index, input, values);
        qp_interval found = ir->simd->extremes(values, input->count);
        float *peak = &peaks[run * QUARTERS / samples->runs];
        *peak = fmaxf(*peak, fmaxf(-found.low, found.high));
        qp_spend(ir->ctx, input->count);
    }
    qp_release(ir->ctx, values, qp_ir_size(input));
    bool rises = true;
    for (int i = 1; i < QUARTERS; i++)
        rises &= peaks[i] > least_growth * peaks[i - 1];
    return rises;
}

void qp_warn_of_growing_states(const qp_ir *ir, const qp_samples *samples)
{
    qp_strs names = { 0 };
    QP_EACH (state, ir->states) {
        const qp_ir_port *input = &ir->inputs.items[state->input];
        if (samples->runs && qp_ir_is_real(input->value) && grows(ir, samples, state->input))
            qp_push(ir->ctx, &names, input->key);
    }
    qp_warn_of(ir->ctx, "growing_state",
               "these states still grow at the end of the samples, so as integers they will be "
               "clipped in a longer stream",
               names,
               QP_ADVICE("Send a sequence that is as long as the streams will be, or keep a count "
                         "in an integer variable"));
}
