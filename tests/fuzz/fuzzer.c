/* The entry points for libFuzzer. An input is a request's line (see request.h), a newline, and its
 * payload. Each target in run.py is this program with its own seeds and --mutator.
 *
 * Whatever the input, the library must give a clear refusal, or a report and a model that it can
 * read again. */
#include "lib/tensorflow/graph/index.h"
#include "tests/fuzz/mutators.h"
#include "tests/support/request.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

static const struct {
    const char *flag;
    mutator *mutate;
} mutators[] = {
    { "--mutator=bytes", mutate_bytes },     { "--mutator=fields", mutate_fields },
    { "--mutator=picture", mutate_picture }, { "--mutator=table", mutate_table },
    { "--mutator=graph", mutate_graph },
};

static mutator *chosen_mutator; /* NULL: libFuzzer's own, on the line too */

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    for (int i = 1; i < *count; i++)
        for (size_t m = 0; m < QP_LENGTH(mutators); m++)
            if (strcmp((*arguments)[i], mutators[m].flag) == 0)
                chosen_mutator = mutators[m].mutate;
    return 0;
}

static void require(bool holds, const char *what, const char *detail)
{
    if (holds)
        return;
    fprintf(stderr, "==BROKEN== %s: %s\n", what, detail ? detail : "");
    abort();
}

static void require_json(const char *text, const char *what)
{
    json_error_t error = { .text = "there is none" };
    json_t *value =
        text ? json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error) : NULL;
    require(json_is_object(value), what, error.text);
    json_decref(value);
}

static void read_result(qp_ctx *ctx, void *job)
{
    size_t count;
    const qp_bytes *pieces = qp_job_model(job, &count);
    qp_str bytes = join_pieces(ctx, pieces, count);
    require(bytes.size == qp_job_model_size(job), "the pieces do not add up", NULL);
    qp_model model = qp_model_read(ctx, &(qp_model_request){ .upload.bytes = bytes });
    qp_index_build(ctx, model.graph);
    require(model.graph->nodes.count == qp_job_count(job, QP_COUNT_NODES_AFTER),
            "the result has other nodes than the report says", NULL);
}

static void judge(qp_ctx *ctx, qp_job *job)
{
    const qp_error *error = qp_job_error(job);
    require(error->code != QP_ERR_INTERNAL, "an internal error", error->message);
    if (error->code != QP_OK) {
        require_json(qp_job_problem(job, NULL), "the problem is no JSON object");
        return;
    }
    require_json(qp_job_report(job, NULL), "the report is no JSON object");
    /* quantd reads no quantized TensorFlow Lite file. */
    if (strcmp(qp_job_model_suffix(job), ".tflite") != 0)
        require(qp_try(ctx, read_result, job) == QP_OK, "the result is refused",
                ctx->error.message);
}

static qp_str take_line(qp_str *input)
{
    const char *end = input->size ? memchr(input->data, '\n', input->size) : NULL;
    qp_str line = qp_str_head(*input, end ? (size_t)(end - input->data) : input->size);
    *input = qp_str_from(*input, line.size + (end != NULL));
    return line;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    qp_str payload = { (const char *)data, size }, line = take_line(&payload);
    request wanted;
    request_init(&wanted, line, payload);
    attempt try;
    if (attempt_prepare(&try, &wanted)) {
        /* A small graph can ask for any amount of arithmetic, and only the time limit ends that. */
        if (wanted.samples.data)
            qp_job_set_limit(try.job, QP_LIMIT_MILLISECONDS, 1000);
        qp_job_rewrite(try.job, try.options);
        judge(&wanted.memory, try.job);
    } else {
        require(try.error.code == QP_ERR_INVALID_OPTION, "an option's error", try.error.message);
    }
    attempt_free(&try);
    request_free(&wanted);
    return 0;
}

/* Adds a choice or a switch to the line. The last setting of a name counts. */
static qp_str add_option(qp_ctx *ctx, qp_str line)
{
    size_t count = 0;
    while (qp_option_at(count))
        count++;
    const qp_option_info *option = qp_option_at(pick(2) ? 0 : pick(count)); /* the first is mode */
    const char *value = pick(2) ? "true" : "false";
    if (option->type == QP_OPTION_CHOICE) {
        for (count = 1; option->choices[count];)
            count++;
        value = option->choices[pick(count)];
    } else if (option->type != QP_OPTION_BOOLEAN) {
        value = qp_format(ctx, "%.0f", option->low + (double)pick(4)).data;
    }
    return qp_format(ctx, "%.*s&%s=%s", (int)line.size, line.data, option->name, value);
}

static void mutate(qp_ctx *ctx, void *argument)
{
    qp_str *input = argument, payload = *input, line = take_line(&payload);
    if (pick(10) == 0)
        line = add_option(ctx, line);
    else
        payload = chosen_mutator(ctx, payload);
    *input = qp_concat(ctx, line, QP_STR("\n"), payload);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    if (!chosen_mutator)
        return LLVMFuzzerMutate(data, size, capacity);
    srandom(seed);
    bool done = false;
    for (int tries = 0; tries < 8 && !done; tries++) {
        qp_ctx ctx;
        qp_ctx_init(&ctx);
        ctx.limits[QP_LIMIT_MEMORY_BYTES] = 32 << 20;
        qp_str input = { (const char *)data, size };
        done = qp_try(&ctx, mutate, &input) == QP_OK && input.size <= capacity;
        if (done)
            memcpy(data, input.data, size = input.size);
        qp_ctx_free(&ctx);
    }
    return size;
}
