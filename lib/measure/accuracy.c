#include "lib/measure/accuracy.h"

#include "lib/execute/program.h"

/* The float model, and the one with its own quantizers. */
enum { TARGETS = 2 };

double qp_goal_margin(qp_goal goal, qp_goal reached)
{
    double by_r2 = isnan(goal.r2 + reached.r2)
                       ? NAN
                       : qp_snr_of(1, 1 - reached.r2) - qp_snr_of(1, 1 - goal.r2);
    return fmin(fmin(reached.snr_db - goal.snr_db, by_r2), INFINITY);
}

typedef struct measurement {
    const qp_interval *bounds;
    size_t held_out;
    qp_comparison comparisons[TARGETS + 1]; /* up to the first with no model */
} measurement;

static void observe(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    const measurement *m = user;
    const qp_comparison *c = m->comparisons;
    if (m->bounds && visit->position >= m->held_out && isfinite(m->bounds[value->id].high))
        c->ir->simd->round(data, value->count, 1, m->bounds[value->id], 1, data);
    for (; c->ir; c++)
        qp_compare(c, visit->position, value, data);
}

static void keep_worse(qp_output_accuracy *worst, qp_output_accuracy found, bool is_first)
{
    *worst = is_first ? found
                      : (qp_output_accuracy){ fmin(worst->snr_db, found.snr_db),
                                              fmin(worst->r2, found.r2),
                                              fmin(worst->agreement, found.agreement) };
}

qp_accuracy qp_measure_accuracy(const qp_ir *quantized, const qp_device *device,
                                const qp_reference *reference, const qp_interval *bounds,
                                qp_goal goal, double progress_share)
{
    const qp_samples *samples = &reference->split.measured;
    const qp_expected *expected[TARGETS] = { reference->floats, reference->simulated };
    size_t count = quantized->outputs.count;
    size_t targets = reference->simulated == reference->floats ? 1 : TARGETS;
    qp_output_accuracy *worst = qp_new_array(quantized->ctx, qp_output_accuracy, targets * count);
    qp_accuracy a = { worst, worst + (targets - 1) * count, QP_NO_GOAL };
    measurement m = { bounds, .held_out = reference->split.held_out };
    qp_comparison *comparisons = m.comparisons;
    for (size_t t = 0; t < targets; t++)
        comparisons[t] = qp_comparison_new(quantized, reference, expected[t], samples->runs);

    /* The sets of kernels differ only at 8 bits. */
    size_t end = 1;
    QP_EACH (op, quantized->ops)
        end = (*op)->out->dtype == QP_INT8 ? device->rounding_count : end;
    qp_program *program = qp_program_new(quantized, samples);
    for (size_t r = 0; r < end && qp_goal_margin(goal, a.reached) >= 0; r++) {
        qp_program_run(program, &(qp_pass){ samples->runs, observe, &m, "measuring",
                                            progress_share / (double)end,
                                            .rounding = device->roundings[r] });
        for (size_t t = 0; t < targets; t++)
            for (size_t i = 0; i < count; i++)
                keep_worse(&worst[t * count + i], qp_comparison_result(&comparisons[t], i), r == 0);
        for (size_t i = 0; i < count; i++)
            a.reached = (qp_goal){ fmin(a.reached.snr_db, a.outputs[i].snr_db),
                                   fmin(a.reached.r2, a.simulated[i].r2) };
    }
    qp_program_release(program);
    for (size_t t = 0; t < targets; t++)
        qp_comparison_release(&comparisons[t]);
    return a;
}

size_t qp_weakest_output(const qp_accuracy *accuracy)
{
    size_t index = 0;
    while (!isnan(accuracy->reached.r2) && accuracy->simulated[index].r2 != accuracy->reached.r2)
        index++;
    return index;
}
