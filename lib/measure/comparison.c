#include "lib/measure/comparison.h"

/* What is kept of each run: its squared error, the number of rows with another class or value, and
 * then the squared error of each part. */
enum { NOISE, MISMATCHES, FIRST_PART };

/* By this many standard errors, the noise is taken to be higher than it was measured. */
static const double CAUTION = 2;

double qp_snr_of(double signal, double noise)
{
    const double most = QP_BEST_SNR;
    return noise == 0 ? most : fmin(fmax(10 * log10(signal / noise), -most), most);
}

static size_t row_length(const qp_comparison *c, size_t output)
{
    return FIRST_PART + c->expected[output].part_count;
}

qp_comparison qp_comparison_new(const qp_ir *ir, const qp_reference *reference,
                                const qp_expected *expected, size_t runs)
{
    size_t held_out = reference->split.held_out;
    qp_comparison c = { ir, expected, runs, held_out && held_out < runs ? held_out : runs,
                        qp_new_array(ir->ctx, double *, ir->outputs.count) };
    for (size_t i = 0; i < ir->outputs.count; i++)
        c.errors[i] = qp_new_array(ir->ctx, double, (runs * row_length(&c, i)));
    return c;
}

void qp_comparison_release(const qp_comparison *c)
{
    for (size_t i = 0; i < c->ir->outputs.count; i++)
        qp_release(c->ir->ctx, c->errors[i], c->runs * row_length(c, i) * sizeof(double));
}

static void compare_output(const qp_expected *e, size_t run, const qp_ir_value *value,
                           const void *data, double *errors)
{
    const void *wanted = qp_expected_at(e, run);
    if (!e->parts) {
        for (size_t i = 0; i < value->count; i++)
            errors[MISMATCHES] += qp_ir_get(value, data, i) != qp_ir_get(&e->type, wanted, i);
        return;
    }
    const float *want = wanted, *got = data;
    double scale = qp_ir_is_quantized(value) ? value->quantization.scale : 1;
    for (size_t i = 0; i < value->count; i++) {
        double error =
            want[i] < e->least ? fmax(got[i] * scale - e->least, 0) : got[i] * scale - want[i];
        errors[FIRST_PART + e->parts[i]] += isnan(error) ? INFINITY : error * error;
    }
    for (size_t part = 0; part < e->part_count; part++)
        errors[NOISE] += errors[FIRST_PART + part];
    size_t classes = qp_ir_channels(&e->type);
    for (size_t first = 0; classes > 1 && first < value->count; first += classes)
        errors[MISMATCHES] +=
            qp_largest_at(want + first, classes) != qp_largest_at(got + first, classes);
}

void qp_compare(const qp_comparison *c, size_t run, const qp_ir_value *value, const void *data)
{
    for (size_t i = 0; value->is_output && i < c->ir->outputs.count; i++) {
        double *errors = c->errors[i] + run * row_length(c, i);
        if (c->ir->outputs.items[i].value == value)
            compare_output(&c->expected[i], run, value, data,
                           memset(errors, 0, row_length(c, i) * sizeof *errors));
    }
}

/* Of an average run. */
static double error_in(const qp_comparison *c, size_t output, size_t column)
{
    double sum = 0, held_out = 0;
    for (size_t run = 0; run < c->runs; run++) {
        sum += c->errors[output][run * row_length(c, output) + column];
        held_out = run < c->held_out ? sum : held_out;
    }
    return fmax(sum / (double)c->runs, held_out / (double)c->held_out);
}

static double snr_in(const qp_comparison *c, size_t output, size_t runs, double caution)
{
    const double *energies = c->expected[output].energies, *errors = c->errors[output] + NOISE;
    size_t stride = row_length(c, output);
    double signal = 0, noise = 0, squares = 0;
    for (size_t run = 0; run < runs; run++) {
        signal += energies[run];
        noise += errors[run * stride];
    }
    for (size_t run = 0; signal > 0 && run < runs; run++)
        squares += pow(errors[run * stride] - noise / signal * energies[run], 2);
    return qp_snr_of(signal, noise + caution * sqrt(squares));
}

qp_output_accuracy qp_comparison_result(const qp_comparison *c, size_t output)
{
    /* The error of a variable counts only as far as it reaches the file's outputs. */
    if (qp_ir_is_variable_output(c->ir, output))
        return (qp_output_accuracy){ NAN, NAN, NAN };
    const qp_expected *e = &c->expected[output];
    double classes = e->parts ? (double)qp_ir_channels(&e->type) : 1;
    double agreement = 1 - error_in(c, output, MISMATCHES) * classes / (double)e->type.count;
    if (!e->parts)
        return (qp_output_accuracy){ NAN,
                                     e->chance > 0 ? 1 - (1 - agreement) / e->chance : agreement,
                                     agreement };
    double r2 = NAN;
    for (size_t part = 0, end = qp_has_task(c->ir, output) ? e->part_count : 0; part < end; part++)
        if (e->variations[part] > 0)
            r2 = fmin(r2, 1 - error_in(c, output, FIRST_PART + part) / e->variations[part]);
    return (qp_output_accuracy){ fmin(snr_in(c, output, c->held_out, 0),
                                      snr_in(c, output, c->runs, CAUTION)),
                                 r2, classes > 1 ? agreement : NAN };
}
