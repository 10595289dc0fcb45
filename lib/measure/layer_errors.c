#include "lib/measure/layer_errors.h"

#include "lib/measure/comparison.h"

enum { MOST_RUNS = 16, EXCERPT_ELEMENTS = 1024, MOST_LAYERS = 2048 };

/* The elements at even distances of one result, for each run. */
typedef struct excerpt {
    float *numbers;
    size_t count, stride;
} excerpt;

static void keep(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    const excerpt *e = (const excerpt *)user + value->id;
    for (size_t i = 0; i < e->count; i++)
        e->numbers[visit->position * e->count + i] = ((const float *)data)[i * e->stride];
}

static void make_room(qp_ctx *ctx, excerpt *e, size_t count, size_t runs)
{
    /* An odd stride meets every channel of a layer whose width is a power of two. */
    e->stride = count <= EXCERPT_ELEMENTS ? 1 : count / EXCERPT_ELEMENTS | 1;
    e->count = (count + e->stride - 1) / e->stride;
    e->numbers = qp_new_array(ctx, float, (runs * e->count));
}

const double *qp_measure_layers(const qp_program *floats, const qp_lowered *lowered)
{
    const uint64_t most_multiply_adds = 1000000000;
    const qp_ir *ir = floats->ir;
    size_t runs = qp_runs_within(floats->samples, floats->work, most_multiply_adds, 2), layers = 0;
    runs = runs < MOST_RUNS ? runs : MOST_RUNS;
    excerpt *wanted = qp_new_array(ir->ctx, excerpt, ir->values.count);
    excerpt *found = qp_new_array(ir->ctx, excerpt, lowered->ir->values.count);
    QP_EACH (op, ir->ops)
        if ((*op)->provenance.is_layer && qp_ir_is_real((*op)->out) &&
            lowered->values[(*op)->out->id]->count && layers++ < MOST_LAYERS) {
            make_room(ir->ctx, &wanted[(*op)->out->id], (*op)->out->count, runs);
            make_room(ir->ctx, &found[lowered->values[(*op)->out->id]->id], (*op)->out->count,
                      runs);
        }
    qp_program *codes = qp_program_new(lowered->ir, floats->samples);
    qp_program_run(floats, &(qp_pass){ runs, keep, wanted, .takes_first = true });
    qp_program_run(codes, &(qp_pass){ runs, keep, found, .takes_first = true });
    qp_program_release(codes);

    double *ratios = qp_new_array(ir->ctx, double, ir->values.count);
    for (size_t id = 0; id < ir->values.count; id++) {
        double signal = 0, noise = 0;
        for (size_t i = 0; i < runs * wanted[id].count; i++) {
            const qp_ir_value *value = lowered->values[id];
            double scale = qp_ir_is_quantized(value) ? value->quantization.scale : 1;
            double want = wanted[id].numbers[i], error = found[value->id].numbers[i] * scale - want;
            signal += want * want;
            noise += error * error;
        }
        ratios[id] = wanted[id].count ? qp_snr_of(signal, noise) : NAN;
    }
    return ratios;
}
