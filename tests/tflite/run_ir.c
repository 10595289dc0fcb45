/* Shows the tests in tests/tflite what the executor computes, which no reply of quantd does.
 *
 *     run_ir passes MODEL SAMPLES [OPTION=VALUE]...
 *     run_ir file MODEL SAMPLES [OPTION=VALUE]... <CODES
 *
 * `passes` runs the float model as it was imported, and after each pass that simplifies or
 * legalizes it. Each time it writes the line "PASS OUTPUTS BYTES" and that many bytes of the
 * printed IR; then for each output the line "NAME DTYPE SIZE...", and its values on all samples as
 * doubles.
 *
 * `file` runs the result of mode=tflite. CODES holds what the runtime computed, as doubles: for
 * each sample, the file's inputs and then the results of each operator. Each op gets the runtime's
 * operands, so that one difference does not spread, and the line "OPERATOR DTYPE DIFFERENCE".
 * The runtime does not show the steps of a WHILE. So for a file with one, CODES holds only the
 * inputs and the outputs, and the latter count as results of WHILE.
 *
 * Both verify each IR that they see. */
#include "lib/device/litert.h"
#include "lib/execute/program.h"
#include "lib/formats/identify.h"
#include "lib/lower/legalize.h"
#include "lib/run/job.h"
#include "lib/run/tflite.h"
#include "lib/simplify/loops/roll.h"
#include "lib/simplify/simplify.h"
#include "lib/tensorflow/front_end/front_end.h"
#include "lib/tflite/read/front_end.h"
#include "lib/tune/quantize.h"
#include "tests/support/c/ir_print.h"
#include "tests/support/c/ir_verify.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct request {
    const char *stage, *model, *samples;
    qp_options *options;
} request;

/* The values of interest of all runs, one run after another. */
typedef struct record {
    double *numbers;
    size_t *ends; /* by id: where a value ends within a run; 0 if it is of no interest */
    size_t run_size;
    double *differences; /* by id */
} record;

static qp_str read_all(qp_ctx *ctx, FILE *file)
{
    qp_buffer bytes = { 0 };
    char block[1 << 16];
    if (!file)
        qp_fail(ctx, QP_ERR_INVALID_OPTION, "a file cannot be opened");
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        qp_buffer_add(ctx, &bytes, (qp_str){ block, size });
    (void)fclose(file);
    return qp_buffer_str(&bytes);
}

static void add_to_record(record *r, const qp_ir_value *value)
{
    if (!r->ends[value->id])
        r->ends[value->id] = r->run_size += value->count;
}

static double *numbers_of(const record *r, size_t run, const qp_ir_value *value)
{
    return r->numbers + run * r->run_size + r->ends[value->id] - value->count;
}

static void keep(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    const record *r = user;
    for (size_t i = 0; r->ends[value->id] && i < value->count; i++)
        numbers_of(r, visit->position, value)[i] = qp_ir_get(value, data, i);
}

static const qp_samples *samples_for_passes;
static const char *latest_pass = "its start";

static void write_outputs(qp_ir *ir, const char *pass)
{
    latest_pass = pass;
    qp_ir_verify(ir);
    qp_str text = qp_ir_print(ir);
    printf("%s %zu %zu\n%s", pass, ir->outputs.count, text.size, text.data);
    size_t runs = samples_for_passes->runs;
    record r = { .ends = qp_new_array(ir->ctx, size_t, ir->values.count) };
    QP_EACH (output, ir->outputs)
        add_to_record(&r, output->value);
    r.numbers = qp_new_array(ir->ctx, double, (runs * r.run_size + 1));
    qp_program *program = qp_program_new(ir, samples_for_passes);
    qp_program_run(program, &(qp_pass){ .count = runs, .observe = keep, .user = &r });
    qp_program_release(program);
    QP_EACH (output, ir->outputs) {
        const qp_ir_value *value = output->value;
        printf("%.*s %s", QP_SHOW(output->key), qp_dtype_name(value->dtype));
        for (int axis = 0; axis < value->shape.rank; axis++)
            printf(" %" PRId64, value->shape.dims[axis]);
        putchar('\n');
        for (size_t run = 0; run < runs && value->count; run++) {
            if (value->data)
                keep(&r, &(qp_visit){ .position = run }, value, value->data);
            (void)fwrite(numbers_of(&r, run, value), sizeof(double), value->count, stdout);
        }
    }
}

/* Floats are compared in parts of the largest one, and codes in steps. */
static void compare(void *user, const qp_visit *visit, const qp_ir_value *value, void *data)
{
    const record *r = user;
    /* By the end of a run, an LSTM has written over its cleared states. */
    if (!r->ends[value->id] || value->is_variable)
        return;
    const double *theirs = numbers_of(r, visit->position, value);
    double unit = qp_ir_is_real(value) ? 1e-30 : 1;
    for (size_t i = 0; qp_ir_is_real(value) && i < value->count; i++)
        unit = fmax(unit, isfinite(theirs[i]) ? fabs(theirs[i]) : 0);
    for (size_t i = 0; i < value->count; i++) {
        double wanted = theirs[i] - value->quantization.zero_point;
        r->differences[value->id] =
            fmax(r->differences[value->id], fabs(qp_ir_get(value, data, i) - wanted) / unit);
        if (qp_ir_is_integer(value))
            ((int64_t *)data)[i] = (int64_t)wanted;
        else
            ((float *)data)[i] = (float)wanted;
    }
}

static void write_differences(qp_ctx *ctx, const qp_ir *file, const qp_samples *samples)
{
    record r = { .ends = qp_new_array(ctx, size_t, file->values.count),
                 .differences = qp_new_array(ctx, double, file->values.count) };
    QP_EACH (input, file->inputs)
        add_to_record(&r, input->value);
    bool has_loops = QP_ANY(op, file->ops, (*op)->steps);
    qp_ir_values results = { 0 };
    QP_EACH (op, file->ops)
        for (qp_ir_value *x = (*op)->out; x && !has_loops; x = x->next_result)
            qp_push(ctx, &results, x);
    for (size_t i = 0; has_loops && i < file->outputs.count; i++)
        qp_push(ctx, &results, file->outputs.items[i].value);
    QP_EACH (result, results)
        add_to_record(&r, *result);
    qp_str codes = read_all(ctx, stdin);
    if (codes.size != samples->runs * r.run_size * sizeof(double))
        qp_fail(ctx, QP_ERR_INVALID_SAMPLES, "the runtime's tensors have other sizes than ours");
    r.numbers = memcpy(qp_alloc_raw(ctx, codes.size), codes.data, codes.size);
    qp_program_run(qp_program_new(file, samples),
                   &(qp_pass){ .count = samples->runs, .observe = compare, .user = &r });
    QP_EACH (result, results)
        printf("%s %s %g\n", has_loops ? "WHILE" : qp_operator_of((*result)->producer)->name,
               qp_dtype_name((*result)->dtype), r.differences[(*result)->id]);
}

static void run(qp_ctx *ctx, void *argument)
{
    request *r = argument;
    qp_source source = { ctx, &qp_tensorflow_front_end, r->options,
                         .upload.bytes = read_all(ctx, fopen(r->model, "rb")),
                         .samples_file = read_all(ctx, fopen(r->samples, "rb")) };
    source.validation_file = source.samples_file;
    qp_identity found = qp_identify(ctx, &source.upload);
    source.file = found.file;
    source.front_end = found.kind == QP_FILE_TFLITE ? &qp_tflite_front_end : source.front_end;
    if (strcmp(r->stage, "file") == 0) {
        qp_report report = { .options = r->options };
        qp_run_tflite(ctx, &source, &report);
        const qp_candidate *result = report.file;
        latest_pass = "lowering";
        qp_ir_verify(result->lowered.ir);
        qp_ir_graphs graphs = qp_ir_all_graphs(result->lowered.file);
        QP_EACH (graph, graphs)
            qp_ir_verify((qp_ir *)*graph);
        write_differences(ctx, result->lowered.ir, &source.samples);
        return;
    }
    source.front_end->read(&source);
    qp_ir *ir = qp_source_import(&source);
    samples_for_passes = &source.samples;
    write_outputs(ir, "import");
    ir->after_pass = write_outputs;
    qp_ir_prune(ir);
    qp_roll_loops(ir, (qp_rolling){ true, true });
    qp_simplify(ir, (qp_simplification){ true, true, false });
    qp_legalize(ir, &qp_litert);
}

int main(int argc, char **argv)
{
    qp_options *options = qp_options_new();
    qp_job *job = qp_job_new();
    qp_ctx *ctx = qp_job_context(job);
    qp_code code = argc < 4 ? QP_ERR_INVALID_OPTION : QP_OK;
    code = code ? code : qp_options_set(options, "mode", "tflite", &ctx->error);
    for (int i = 4; code == QP_OK && i < argc; i++) {
        const char *name = strsep(&argv[i], "=");
        code = qp_options_set(options, name, argv[i] ? argv[i] : "", &ctx->error);
    }
    if (code == QP_OK)
        code = qp_try(ctx, run, &(request){ argv[1], argv[2], argv[3], options });
    if (code != QP_OK)
        (void)fprintf(stderr, "run_ir, after %s: %s\n", latest_pass,
                      argc < 4 ? "too few arguments" : ctx->error.message);
    qp_job_free(job);
    qp_options_free(options);
    return code != QP_OK;
}
