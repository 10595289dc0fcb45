#include "lib/measure/reference.h"

enum { LEAST_RUNS = 16, EXCERPT_ELEMENTS = 1024, MOST_EXCERPTS = 2048 };

static void keep(qp_ctx *ctx, qp_excerpt *excerpt, const qp_ir_value *value, size_t runs,
                 size_t most)
{
    /* An odd stride meets every channel of a layer whose width is a power of two. */
    size_t stride = value->count <= most ? 1 : value->count / most | 1;
    size_t count = (value->count + stride - 1) / stride;
    *excerpt =
        (qp_excerpt){ qp_alloc(ctx, runs * count, qp_ir_element_size(value)), runs, count, stride };
}

qp_reference qp_reference_new(const qp_program *program)
{
    const uint64_t most_multiply_adds = 4000000000, most_elements = 4 << 20;
    const qp_ir *ir = program->ir;
    uint64_t elements = 0;
    QP_EACH (output, ir->outputs)
        elements += output->value->count;
    /* The outputs are kept whole, so their size limits the runs just as the work does. */
    uint64_t cost = elements * (most_multiply_adds / most_elements);
    qp_reference r = { qp_runs_within(program->samples, program->work > cost ? program->work : cost,
                                      most_multiply_adds, LEAST_RUNS),
                       qp_new_array(ir->ctx, qp_excerpt, ir->values.count) };
    QP_EACH (output, ir->outputs)
        keep(ir->ctx, &r.excerpts[output->value->id], output->value, r.runs, SIZE_MAX);
    /* No run computes an output that is a constant, such as a detector's anchors. */
    QP_EACH (output, ir->outputs)
        for (size_t position = 0; output->value->data && position < r.runs; position++)
            qp_reference_record(&r, position, output->value, output->value->data);
    size_t count = 0;
    QP_EACH (op, ir->ops)
        if ((*op)->provenance.is_layer && !(*op)->out->is_output && count++ < MOST_EXCERPTS)
            keep(ir->ctx, &r.excerpts[(*op)->out->id], (*op)->out,
                 r.runs < LEAST_RUNS ? r.runs : LEAST_RUNS, EXCERPT_ELEMENTS);
    return r;
}

void qp_reference_record(const qp_reference *r, size_t position, const qp_ir_value *value,
                         const void *data)
{
    const qp_excerpt *e = &r->excerpts[value->id];
    size_t size = qp_ir_element_size(value);
    for (size_t i = 0; position < e->runs && i < e->count; i++)
        memcpy((char *)e->data + (position * e->count + i) * size,
               (const char *)data + i * e->stride * size, size);
}

static size_t largest_at(const float *row, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = row[i] > row[best] ? i : best;
    return best;
}

void qp_reference_compare(const qp_reference *r, size_t position, const qp_ir_value *value,
                          const qp_ir_value *counterpart, const void *data, qp_difference *d)
{
    const qp_excerpt *e = &r->excerpts[value->id];
    if (position >= e->runs)
        return;
    const void *kept = (const char *)e->data + position * e->count * qp_ir_element_size(value);
    double scale = qp_ir_is_quantized(counterpart) ? counterpart->quantization.scale : 1;
    for (size_t i = 0; i < e->count; i++) {
        double expected = qp_ir_get(value, kept, i),
               error = qp_ir_get(counterpart, data, i * e->stride) * scale - expected;
        d->signal += expected * expected;
        d->noise += error * error;
        d->rows += !qp_ir_is_real(value);
        d->agreeing_rows += !qp_ir_is_real(value) && error == 0;
    }
    size_t classes = qp_ir_channels(value);
    bool has_classes = value->is_output && qp_ir_is_real(value) && classes > 1;
    for (size_t first = 0; has_classes && first < value->count; first += classes) {
        d->rows++;
        d->agreeing_rows += largest_at((const float *)kept + first, classes) ==
                            largest_at((const float *)data + first, classes);
    }
}

qp_difference qp_difference_total(const qp_difference *parts, size_t stride)
{
    qp_difference total = { 0 };
    for (const qp_difference *d = parts; d < parts + QP_MOST_PARTS * stride; d += stride)
        total = (qp_difference){ total.signal + d->signal, total.noise + d->noise,
                                 total.rows + d->rows, total.agreeing_rows + d->agreeing_rows };
    return total;
}

double qp_difference_snr(qp_difference d)
{
    const double most = QP_BEST_SNR;
    return d.noise == 0 ? most : fmin(fmax(10 * log10(d.signal / d.noise), -most), most);
}
