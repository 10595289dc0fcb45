#include "lib/measure/split.h"

#include "lib/execute/program.h"

enum {
    LEAST_TO_SPARE_ANY = 8,
    LEAST_TO_JUDGE = 4,
    LEAST_RUNS = 16,
    MOST_RUNS = 2048,
    VALIDATION_FACTOR = 4
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The outputs of each run are kept whole, so their size limits the runs just as the work does. */
static size_t affordable_runs(const qp_ir *ir)
{
    const uint64_t most_multiply_adds = 4000000000, most_elements = 4 << 20;
    uint64_t work = 1, elements = 1;
    QP_EACH (op, ir->ops)
        work += qp_ir_work(*op);
    QP_EACH (output, ir->outputs)
        elements += output->value->count;
    size_t runs = smaller(most_multiply_adds / work, most_elements / elements);
    return runs < LEAST_RUNS ? LEAST_RUNS : smaller(runs, MOST_RUNS);
}

static qp_samples with_room(qp_ctx *ctx, const qp_samples *samples, size_t runs)
{
    return (qp_samples){ samples->inputs, 0, qp_new_array(ctx, qp_pick, runs) };
}

/* Some passes take only the first runs. Steps of the golden ratio spread those over all samples,
 * which may be sorted by class. */
static void interleave(qp_ctx *ctx, qp_pick *picks, size_t count)
{
    if (count < 3 || picks->sequence)
        return;
    qp_pick *sorted = qp_duplicate(ctx, picks, count * sizeof *picks);
    for (size_t i = 0; i < count; i++) {
        size_t place = (size_t)(0.6180339887 * (double)(i * count)) % count;
        while (!sorted[place].inputs)
            place = (place + 1) % count;
        picks[i] = sorted[place];
        sorted[place].inputs = NULL;
    }
    qp_release(ctx, sorted, count * sizeof *picks);
}

/* Takes one run from each of `count` equal stretches, so that sorted samples are covered evenly.
 * Of a sequence it takes the last runs, where a state has had the longest to drift. The others go
 * to `rest`, if that is not NULL. */
static void draw(const qp_samples *from, size_t count, qp_samples *drawn, qp_samples *rest)
{
    for (size_t run = 0, taken = 0; run < from->runs; run++) {
        bool is_drawn = from->picks[run].sequence
                            ? run + count >= from->runs
                            : taken < count && run == qp_scattered_index(taken, count, from->runs);
        qp_samples *to = is_drawn ? drawn : rest;
        taken += is_drawn;
        if (to)
            to->picks[to->runs++] = from->picks[run];
    }
}

qp_split qp_split_samples(const qp_ir *ir, const qp_samples *samples, const qp_samples *validation)
{
    size_t most = affordable_runs(ir) * (validation->runs ? VALIDATION_FACTOR : 1);
    qp_split s = { *samples, with_room(ir->ctx, samples, most), 0,
                   qp_samples_count(samples, samples->runs) +
                       qp_samples_count(validation, validation->runs),
                   validation->runs >= LEAST_TO_JUDGE };
    if (validation->runs) {
        draw(validation, smaller(validation->runs, most), &s.measured, NULL);
    } else if (s.count >= LEAST_TO_SPARE_ANY) {
        s.fitted = with_room(ir->ctx, samples, samples->runs);
        draw(samples, smaller((samples->runs + 2) / 4, most), &s.measured, &s.fitted);
    }
    s.held_out = s.measured.runs;
    if (!s.is_validated)
        draw(&s.fitted, smaller(s.fitted.runs, most - s.held_out), &s.measured, NULL);
    interleave(ir->ctx, s.measured.picks, s.held_out);
    interleave(ir->ctx, s.measured.picks + s.held_out, s.measured.runs - s.held_out);
    return s;
}
