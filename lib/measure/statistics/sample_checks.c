#include "lib/measure/statistics/sample_checks.h"

#include "lib/execute/program.h"
#include "lib/quantize/recipe.h"

static _Noreturn void refuse(qp_ctx *ctx, qp_str problem, const char *advice)
{
    qp_fail_with_remedy(
        ctx, QP_ERR_INVALID_SAMPLES,
        (qp_remedy){ .text =
                         qp_format(ctx, "%s, or set min_r2=off to use them as they are", advice) },
        "%s", problem.data);
}

static bool has_range(const qp_ir *ir, const qp_ir_value *input)
{
    bool is_trained = false;
    QP_EACH (op, ir->ops)
        is_trained |= qp_is_quantizer(*op) && (*op)->in[0] == input;
    return is_trained || qp_is_known(input->given_range);
}

/* A single sample says nothing of the others, unless it is all zeros. */
static bool never_varies(const qp_ir *ir, const qp_samples *samples, size_t index)
{
    const qp_sample_input *input = &samples->inputs.items[index];
    size_t count = ir->inputs.items[index].value->count, row = count / input->batch;
    float *first = qp_new_array(ir->ctx, float, 2 * count), *other = first + count;
    if (input->length > 1)
        qp_samples_fill(samples, index, 0, true, first);
    bool is_same = true;
    for (size_t run = 0; is_same && run < samples->runs; run++) {
        qp_samples_fill(samples, index, run, true, other);
        for (size_t i = 0; is_same && i < count; i++)
            is_same = other[i] == first[i % row];
        qp_spend(ir->ctx, count);
    }
    qp_release(ir->ctx, first, 2 * count * sizeof *first);
    return is_same;
}

/* Whether an output has one softmax or one sigmoid for each sample. */
static bool is_classifier(const qp_ir_value *output, size_t batch)
{
    const qp_ir_value *x = qp_behind_aliases(output);
    return x->count == batch * qp_ir_channels(x) &&
           qp_ir_made_by(x, x->count == batch ? QP_IR_LOGISTIC : QP_IR_SOFTMAX);
}

/* The class that the model gives to all runs with confidence; -1 if there is none. */
static ptrdiff_t only_class(const qp_expected *e, size_t runs, size_t batch)
{
    const double least_confidence = 0.9;
    size_t width = e->type.count / batch, rows = runs * batch, first = 0;
    double confidence = 0;
    for (size_t row = 0; row < rows; row++) {
        const float *p = (const float *)e->data + row * width;
        p = width > 1 ? p : (const float[]){ 1 - *p, *p };
        size_t best = qp_largest_at(p, width > 1 ? width : 2);
        first = row ? first : best;
        /* A rare event's probability is of use though it never passes a half. */
        if (best != first || (width == 1 && p[best] < least_confidence))
            return -1;
        confidence += p[best] / (double)rows;
    }
    return confidence >= least_confidence ? (ptrdiff_t)first : -1;
}

static void check_classes(const qp_ir *ir, const qp_samples *samples, const qp_reference *reference,
                          size_t index)
{
    const qp_ir_port *output = &ir->outputs.items[index];
    size_t batch = samples->inputs.items[0].batch;
    if (!reference->split.held_out || !qp_has_task(ir, index) ||
        !is_classifier(output->value, batch) ||
        only_class(&reference->simulated[index], reference->split.measured.runs, batch) < 0)
        return;
    /* Another class may be among the samples that were not measured. */
    qp_ir alone = *ir;
    if (!ir->states.count) {
        alone.outputs = (qp_ir_ports){ ir->outputs.items + index, 1, 1 };
        index = 0;
    }
    ptrdiff_t found =
        only_class(qp_record_outputs(&alone, samples, 0) + index, samples->runs, batch);
    if (found >= 0)
        refuse(ir->ctx,
               qp_format(ir->ctx,
                         "the output \"%.*s\" puts every sample in class %td, so the samples do "
                         "not show the values that other classes bring",
                         QP_SHOW(output->key), found),
               "Draw the samples at random from all classes, and prepare them as in training");
}

void qp_check_samples(const qp_ir *ir, const qp_samples *samples, const qp_reference *reference)
{
    for (size_t i = 0; i < samples->inputs.count; i++) {
        const qp_ir_port *input = &ir->inputs.items[i];
        if (qp_ir_is_real(input->value) && !samples->inputs.items[i].is_state &&
            input->value->readers && never_varies(ir, samples, i) && !has_range(ir, input->value))
            refuse(ir->ctx,
                   qp_format(ir->ctx,
                             "the input \"%.*s\" is the same in every sample, so the samples do "
                             "not show what values it takes",
                             QP_SHOW(input->key)),
                   "Send samples in which it varies as it does in use, or send its range");
    }
    /* The ranges of a model that was trained with quantizers do not come from the samples. */
    for (size_t i = 0; reference->floats == reference->simulated && i < ir->outputs.count; i++)
        check_classes(ir, samples, reference, i);
}

typedef struct deviations {
    const qp_ir_norm *norm;
    size_t stride;                 /* from one channel to the next */
    double *sums;                  /* from the stored means, by part and channel */
    double squares[QP_MOST_PARTS]; /* over all channels */
} deviations;

static void add_deviations(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    deviations *d = user;
    for (size_t i = 0; value == d->norm->input && i < value->count; i++) {
        size_t channel = i / d->stride % d->norm->channels;
        double deviation = qp_ir_get(value, data, i) - d->norm->means[channel];
        d->sums[visit->part * d->norm->channels + channel] += deviation;
        d->squares[visit->part] += deviation * deviation;
    }
}

/* The channels are pooled, so that dead ones, whose variance is nearly zero, do not count. */
void qp_warn_of_unusual_samples(const qp_ir *ir, const qp_samples *samples)
{
    enum { LEAST_RUNS = 16, LEAST_VALUES = 16, WORK = 1 << 24 };
    /* Photographs give spreads of 0.4 to 1.3 and shifts of up to 1, in stored deviations. */
    const double widest = 4, narrowest = 1.0 / 8, farthest = 3;
    const qp_ir_norm *norm = &ir->first_norm;
    const qp_ir_value *x = norm->input;
    int axis = x ? x->shape.rank - 1 - norm->trailing_axes : -1;
    if (!samples->runs || axis < 0 || x->data || !x->readers ||
        x->shape.dims[axis] != (int64_t)norm->channels)
        return;
    double stored = 0, shifts = 0, squares = 0;
    bool is_trained = false;
    for (size_t c = 0; c < norm->channels; c++) {
        stored += norm->variances[c];
        is_trained |= norm->means[c] != 0 || norm->variances[c] != 1;
    }
    if (!is_trained || !(stored > 0))
        return;

    qp_ir front = *ir;
    if (!ir->states.count)
        front.ops.count = x->producer ? x->producer->id + 1 : 0;
    qp_program *program = qp_program_new(&front, samples);
    size_t runs = qp_runs_within(samples, program->work + x->count, WORK, LEAST_RUNS);
    deviations d = { norm, qp_shape_product(&x->shape, axis + 1, x->shape.rank),
                     .sums =
                         qp_new_array(ir->ctx, double, (qp_part_count(runs) * norm->channels)) };
    qp_program_run(program, &(qp_pass){ .count = runs, .observe = add_deviations, .user = &d });
    qp_program_release(program);

    double values = (double)(runs * x->count) / (double)norm->channels;
    for (size_t c = 0; c < norm->channels; c++) {
        double sum = 0;
        for (size_t part = 0; part < qp_part_count(runs); part++)
            sum += d.sums[part * norm->channels + c];
        shifts += sum * sum / values / values;
    }
    for (size_t part = 0; part < qp_part_count(runs); part++)
        squares += d.squares[part] / values;
    double shift = sqrt(shifts / stored), spread = sqrt(fmax(squares - shifts, 0) / stored);
    if (values >= LEAST_VALUES && (spread > widest || spread < narrowest || shift > farthest))
        qp_warn_with_remedy(
            ir->ctx, "unusual_samples",
            qp_format(ir->ctx,
                      "the samples are far from the data that the model was trained on: at its "
                      "first batch norm, \"%.*s\", their standard deviation is %.3g times the "
                      "stored one, and their mean is off by %.3g stored standard deviations",
                      QP_SHOW(norm->node), spread, shift),
            QP_ADVICE("Prepare the samples as in training. For pictures, check whether the model "
                      "takes pixels of 0..255, 0..1 or -1..1"));
}
