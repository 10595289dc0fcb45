#include "lib/measure/reference.h"

#include "lib/measure/non_finite.h"
#include "lib/measure/parts.h"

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

/* Returns whether all values are finite. The rows of a batch are samples too. */
static bool measure_spread(qp_ctx *ctx, qp_expected *e, size_t runs, size_t batch)
{
    /* Below this share of its energy, a part varies by the rounding of floats alone. */
    const double least_variation = 1e-12;
    size_t count = e->type.count;
    size_t rows = e->type.shape.rank && (size_t)e->type.shape.dims[0] == batch ? batch : 1;
    size_t width = count / rows;
    double *means = qp_new_array(ctx, double, width), energies[QP_MOST_OUTPUT_PARTS] = { 0 };
    for (size_t row = 0; row < runs * rows; row++)
        for (size_t i = 0; i < width; i++)
            means[i] += ((const float *)e->data)[row * width + i] / (double)(runs * rows);
    bool is_finite = true;
    for (size_t row = 0; row < runs * rows; row++) {
        const float *x = (const float *)e->data + row * width;
        const uint8_t *parts = e->parts + row % rows * width;
        for (size_t i = 0; i < width; i++) {
            e->energies[row / rows] += (double)x[i] * x[i];
            energies[parts[i]] += (double)x[i] * x[i];
            e->variations[parts[i]] += (x[i] - means[i]) * (x[i] - means[i]);
        }
        is_finite &= isfinite(e->energies[row / rows]);
        qp_spend(ctx, width);
    }
    for (size_t part = 0; part < e->part_count; part++)
        e->variations[part] = e->variations[part] > least_variation * energies[part]
                                  ? e->variations[part] / (double)runs
                                  : 0;
    qp_release(ctx, means, width * sizeof *means);
    return is_finite;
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
        if (!qp_ir_is_real(&e->type))
            continue;
        e->parts = qp_find_parts(ir, ir->outputs.items[i].value, &e->part_count);
        e->variations = qp_new_array(ctx, double, e->part_count);
        if (measure_spread(ctx, e, runs, samples->inputs.items[0].batch))
            continue;
        qp_refuse_non_finite_weights(ir);
        qp_calibration calibration = qp_calibrate(program, NULL, 0, 0);
        if (calibration.first_non_finite.op)
            qp_refuse_non_finite_value(program, &calibration);
    }
    qp_program_release(program);
    return r.outputs;
}

size_t qp_largest_at(const float *row, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = row[i] > row[best] ? i : best;
    return best;
}
