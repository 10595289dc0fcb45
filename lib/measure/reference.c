#include "lib/measure/reference.h"

#include "lib/measure/parts.h"
#include "lib/measure/statistics/non_finite.h"

typedef struct recorder {
    const qp_ir *ir;
    qp_expected *outputs;
} recorder;

static void record(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    const recorder *r = user;
    for (size_t i = 0; value->is_output && i < r->ir->outputs.count; i++)
        if (r->ir->outputs.items[i].value == value)
            memcpy((void *)qp_expected_at(&r->outputs[i], visit->position), data,
                   qp_ir_size(value));
}

static float least_unmasked(const float *values, size_t count)
{
    const float highest_mask = -9000, largest_logit = 300;
    qp_interval others = QP_EMPTY_INTERVAL;
    for (size_t i = 0; i < count; i++)
        if (values[i] > highest_mask)
            others = qp_interval_union(others, (qp_interval){ values[i], values[i] });
    bool are_logits = others.low >= -largest_logit && others.high <= largest_logit;
    bool has_masks = false;
    for (size_t i = 0; are_logits && others.low < others.high && i < count; i++)
        has_masks |= values[i] <= highest_mask;
    return has_masks ? others.low : -INFINITY;
}

typedef struct tally {
    double count, zeros, energy, variation;
} tally;

/* Each run has `rows` samples. Returns whether all values are finite. */
static bool measure_spread(qp_ctx *ctx, qp_expected *e, size_t runs, size_t rows)
{
    /* Below this share of its energy, a part varies by the rounding of floats alone. */
    const double least_variation = 1e-12;
    size_t width = e->type.count / rows;
    double *sums = qp_new_array(ctx, double, 2 * width), *counts = sums + width;
    const float *x = e->data;
    for (size_t row = 0; row < runs * rows; row++)
        for (size_t i = 0; i < width; i++, x++) {
            sums[i] += *x < e->least ? 0 : *x;
            counts[i] += !(*x < e->least);
        }
    tally tallies[QP_MOST_OUTPUT_PARTS] = { { 0 } };
    x = e->data;
    for (size_t row = 0; row < runs * rows; row++, qp_spend(ctx, width))
        for (size_t i = 0; i < width; i++, x++) {
            if (*x < e->least)
                continue;
            tally *t = &tallies[e->parts[row % rows * width + i]];
            double square = (double)*x * *x, deviation = *x - sums[i] / counts[i];
            e->energies[row / rows] += square;
            *t = (tally){ t->count + 1, t->zeros + (*x == 0), t->energy + square,
                          t->variation + deviation * deviation };
        }
    qp_release(ctx, sums, 2 * width * sizeof *sums);

    double variation = 0, count = 0;
    for (const tally *t = tallies; t < tallies + e->part_count; t++) {
        variation += t->variation;
        count += t->count;
    }
    for (size_t part = 0; part < e->part_count; part++) {
        const tally *t = &tallies[part];
        /* A unit that seldom fires is held to the spread of the whole output. */
        double least = t->zeros > t->count / 2 ? variation * t->count / count : 0;
        if (t->variation > least_variation * t->energy)
            e->variations[part] = fmax(t->variation, least) / (double)runs;
    }
    return isfinite(variation);
}

static double chance_of_difference(const qp_expected *e, size_t runs)
{
    enum { SHIFTS = 4 };
    double differences = 0;
    for (size_t shift = 1; shift <= SHIFTS; shift++)
        for (size_t run = 0; run < runs; run++) {
            const void *one = qp_expected_at(e, run);
            const void *other =
                qp_expected_at(e, (run + 1 + shift * (runs - 1) / (SHIFTS + 1)) % runs);
            for (size_t i = 0; i < e->type.count; i++)
                differences += qp_ir_get(&e->type, one, i) != qp_ir_get(&e->type, other, i);
        }
    return differences / (double)(SHIFTS * runs * e->type.count);
}

const qp_expected *qp_record_outputs(const qp_ir *ir, const qp_samples *samples,
                                     double progress_share)
{
    qp_ctx *ctx = ir->ctx;
    size_t runs = samples->runs;
    recorder r = { ir, qp_new_array(ctx, qp_expected, ir->outputs.count) };
    for (size_t i = 0; i < ir->outputs.count; i++) {
        const qp_ir_value *value = ir->outputs.items[i].value;
        qp_expected *e = &r.outputs[i];
        *e = (qp_expected){ { value->dtype, value->shape, .count = value->count },
                            qp_alloc(ctx, runs, qp_ir_size(value)),
                            .energies = qp_new_array(ctx, double, runs) };
        /* No run computes an output that is a constant, such as a detector's anchors. */
        for (size_t run = 0; value->data && run < runs; run++)
            memcpy((void *)qp_expected_at(e, run), value->data, qp_ir_size(value));
    }
    qp_program *program = qp_program_new(ir, samples);
    qp_program_run(program, &(qp_pass){ runs, record, &r, "calibrating", .share = progress_share });
    for (size_t i = 0; i < ir->outputs.count; i++) {
        qp_expected *e = &r.outputs[i];
        if (!qp_ir_is_real(&e->type)) {
            e->chance = chance_of_difference(e, runs);
            continue;
        }
        /* The rows of a batch are samples too. With few samples, some column varies little by
         * chance. */
        size_t batch = samples->inputs.items[0].batch;
        size_t rows = e->type.shape.rank > 1 && (size_t)e->type.shape.dims[0] == batch ? batch : 1;
        e->parts = qp_find_parts(ir, ir->outputs.items[i].value, runs * rows >= 8, &e->part_count);
        e->variations = qp_new_array(ctx, double, e->part_count);
        e->least = least_unmasked(e->data, runs * e->type.count);
        if (measure_spread(ctx, e, runs, rows))
            continue;
        qp_refuse_non_finite_weights(ir);
        qp_calibration calibration = qp_calibrate(program, NULL, 0, 0);
        if (calibration.first_non_finite.op)
            qp_refuse_non_finite_value(program, &calibration);
    }
    qp_program_release(program);
    return r.outputs;
}

const qp_ir_value *qp_behind_aliases(const qp_ir_value *value)
{
    while (value->producer && qp_ir_has(value->producer, QP_IR_ALIASES))
        value = value->producer->in[0];
    return value;
}

size_t qp_largest_at(const float *row, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = row[i] > row[best] ? i : best;
    return best;
}
