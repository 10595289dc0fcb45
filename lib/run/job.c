/* The public face of a job: read the model, run the mode's pipeline, write the result. */
#include "lib/run/job.h"

#include "lib/options/table.h"
#include "lib/report/report.h"
#include "lib/run/modes.h"
#include "lib/run/verdict.h"

#include <math.h>
#include <stdlib.h>

static qp_mode_pipeline *const pipelines[QP_MODE_TFLITE + 1] = {
    [QP_MODE_TRAINING] = qp_run_training, [QP_MODE_EVAL] = qp_run_training,
    [QP_MODE_OBSERVE] = qp_run_observe,   [QP_MODE_CONVERT] = qp_run_convert,
    [QP_MODE_WEIGHTS] = qp_run_weights,   [QP_MODE_QDQ_TRAINING] = qp_run_qdq,
    [QP_MODE_TFLITE] = qp_run_tflite,
};

struct qp_job {
    qp_ctx ctx;
    qp_source source;
    qp_options options; /* the caller's, with the mode settled */
    qp_run run;
    qp_written written;
    qp_summary summary;
    qp_error error; /* of the run; the context's may later be that of a report */
    bool has_run;
    qp_str report, summary_text, warnings, problem;
};

const char *qp_version(void)
{
    return PACKAGE_VERSION;
}

qp_job *qp_job_new(void)
{
    qp_job *job = calloc(1, sizeof *job);
    if (job) {
        qp_ctx_init(&job->ctx);
        job->run.snr_db = NAN;
    }
    return job;
}

void qp_job_free(qp_job *job)
{
    if (job)
        qp_ctx_free(&job->ctx);
    free(job);
}

qp_ctx *qp_job_context(qp_job *job)
{
    return &job->ctx;
}

static qp_str borrow(const void *data, size_t size)
{
    return (qp_str){ size ? data : "", size };
}

void qp_job_set_model(qp_job *job, const void *data, size_t size)
{
    job->source.upload.bytes = borrow(data, size);
}

typedef struct added_file {
    qp_source *source;
    qp_file file;
} added_file;

static void add_file(qp_ctx *ctx, void *argument)
{
    added_file *added = argument;
    added->file.path = qp_concat(ctx, added->file.path);
    qp_push(ctx, &added->source->upload.files, added->file);
}

void qp_job_add_file(qp_job *job, const char *path, const void *data, size_t size)
{
    qp_try(&job->ctx, add_file,
           &(added_file){ &job->source, { qp_str_of(path), borrow(data, size) } });
}

void qp_job_set_ranges(qp_job *job, const void *json, size_t size)
{
    job->run.ranges = borrow(json, size);
}

void qp_job_set_samples(qp_job *job, const void *data, size_t size)
{
    job->run.samples = borrow(data, size);
}

void qp_job_set_validation(qp_job *job, const void *data, size_t size)
{
    job->run.validation = borrow(data, size);
}

void qp_job_set_limit(qp_job *job, qp_limit limit, uint64_t value)
{
    if ((size_t)limit < QP_LIMIT_COUNT)
        job->ctx.limits[limit] = value;
}

void qp_job_set_parallel(qp_job *job, qp_parallel *run, void *user)
{
    job->ctx.parallel = run;
    job->ctx.parallel_user = user;
}

void qp_job_set_threads(qp_job *job, size_t count)
{
    job->ctx.threads = count ? count : 1;
}

void qp_job_set_memory_account(qp_job *job, qp_memory_account *account, void *user)
{
    job->ctx.arena.account = account;
    job->ctx.arena.account_user = user;
}

qp_progress qp_job_progress(const qp_job *job)
{
    return (qp_progress){ job->ctx.stage, job->ctx.fraction };
}

void qp_job_cancel(qp_job *job)
{
    atomic_store(&job->ctx.cancelled, true);
}

/* Variables need a MetaGraphDef, and a frozen graph needs no checkpoint. */
static qp_container choose_container(const qp_options *options, qp_container arrived)
{
    if (options->container != QP_CONTAINER_SAME)
        return options->container;
    if (arrived != QP_CONTAINER_CHECKPOINT && arrived != QP_CONTAINER_SAVEDMODEL)
        return arrived;
    if (!qp_mode_is_frozen(options->mode))
        return QP_CONTAINER_METAGRAPH;
    return arrived == QP_CONTAINER_CHECKPOINT ? QP_CONTAINER_GRAPHDEF : arrived;
}

static void take_file(qp_ctx *ctx, qp_job *job)
{
    qp_str file = job->run.file;
    job->written = (qp_written){ .size = file.size, .suffix = ".tflite" };
    qp_push(ctx, &job->written.pieces, (qp_bytes){ (const uint8_t *)file.data, file.size });
}

static void write_graph(qp_ctx *ctx, qp_job *job)
{
    qp_run *run = &job->run;
    const qp_options *options = run->plan.options;
    qp_encoding encoding =
        options->encoding == QP_ENCODING_SAME ? run->model.encoding : options->encoding;
    job->written = qp_model_write(ctx, &run->model, run->container, encoding);
    job->run.outcome.bytes_after = job->written.size;
    if (run->container == QP_CONTAINER_SAVEDMODEL) {
        job->run.outcome.signature = &run->model.graph->signature;
        job->run.outcome.tags = job->written.tags;
    }
}

static void rewrite(qp_ctx *ctx, void *argument)
{
    qp_job *job = argument;
    qp_run *run = &job->run;
    const qp_options *options = run->plan.options;
    qp_poll(ctx);
    qp_options_warn_ignored(ctx, options);
    bool measures = options->mode == QP_MODE_CONVERT || options->mode == QP_MODE_TFLITE;
    if (run->ranges.data && !measures)
        qp_warn(ctx, "option_ignored", QP_STR("only mode=convert and mode=tflite read ranges"));
    if (run->samples.data && !measures)
        qp_warn(ctx, "option_ignored", QP_STR("only mode=convert and mode=tflite read samples"));
    if (run->validation.data && options->mode != QP_MODE_TFLITE) {
        qp_warn(ctx, "option_ignored", QP_STR("only mode=tflite reads validation samples"));
        run->validation = (qp_str){ 0 };
    }

    job->source.tags = options->tags;
    job->source.signature = options->signature;
    job->source.needs_signature = options->outputs.size == 0;
    job->run.outcome.bytes_before = job->source.upload.bytes.size;
    QP_EACH (file, job->source.upload.files)
        job->run.outcome.bytes_before += file->bytes.size;
    qp_upload_open(ctx, &job->source.upload);
    run->model = qp_model_read(ctx, &job->source);
    run->container = choose_container(options, run->model.container);
    job->run.outcome.nodes_before = run->model.graph->nodes.count;

    qp_set_progress(ctx, "rewriting", 0.02);
    pipelines[options->mode](ctx, run);
    if (!run->file.data)
        run->outcome.nodes_after = run->model.graph->nodes.count;
    job->summary = qp_plan_summarize(&run->plan);
    qp_judge_result(ctx, run->model.graph, &run->plan);

    if (run->file.data)
        take_file(ctx, job);
    else
        write_graph(ctx, job);
}

qp_code qp_job_rewrite(qp_job *job, const qp_options *options)
{
    qp_ctx *ctx = &job->ctx;
    if (job->has_run)
        return job->error.code;
    job->has_run = true;
    job->options = *options;
    if (!qp_option_was_given(options, "mode") &&
        (job->run.samples.data || job->run.validation.data))
        job->options.mode = QP_MODE_TFLITE;
    job->run.plan.options = &job->options;
    if (ctx->error.code == QP_OK && qp_options_check(&job->options, &ctx->error) == QP_OK) {
        qp_clock_start(ctx);
        qp_try(ctx, rewrite, job);
        ctx->started = 0;
    }
    job->error = ctx->error.code == QP_OK ? (qp_error){ 0 } : ctx->error;
    return job->error.code;
}

const qp_error *qp_job_error(const qp_job *job)
{
    return &job->error;
}

const qp_bytes *qp_job_model(const qp_job *job, size_t *count)
{
    *count = job->written.pieces.count;
    return job->written.pieces.items;
}

uint64_t qp_job_model_size(const qp_job *job)
{
    return job->written.size;
}

const char *qp_job_model_suffix(const qp_job *job)
{
    return job->written.suffix ? job->written.suffix : "";
}

uint64_t qp_job_count(const qp_job *job, qp_count what)
{
    const uint64_t counts[] = {
        [QP_COUNT_LAYERS] = job->summary.layers,
        [QP_COUNT_LAYERS_QUANTIZED] = job->summary.layers_quantized,
        [QP_COUNT_BATCH_NORMS_FOLDED] = job->summary.batch_norms_folded,
        [QP_COUNT_QUANTIZERS] = job->summary.quantizers,
        [QP_COUNT_FLOAT_OPS] = job->summary.float_ops,
        [QP_COUNT_WARNINGS] = job->ctx.warnings.count,
        [QP_COUNT_NODES_BEFORE] = job->run.outcome.nodes_before,
        [QP_COUNT_NODES_AFTER] = job->run.outcome.nodes_after,
        [QP_COUNT_HELD_OUT] = job->run.held_out,
    };
    return (size_t)what < QP_LENGTH(counts) ? counts[what] : 0;
}

double qp_job_snr_db(const qp_job *job)
{
    return job->run.snr_db;
}

static void write_summary(qp_ctx *ctx, void *argument)
{
    qp_job *job = argument;
    job->summary_text = qp_summary_write(ctx, &job->run.plan, &job->run.outcome);
}

static void write_warnings(qp_ctx *ctx, void *argument)
{
    qp_job *job = argument;
    job->warnings = qp_warnings_write(ctx);
}

static void write_report(qp_ctx *ctx, void *argument)
{
    qp_job *job = argument;
    job->run.outcome.mode = qp_mode_name(job->run.plan.options->mode);
    job->run.outcome.options = qp_options_describe(ctx, job->run.plan.options);
    job->report = qp_report_write(ctx, &job->run.plan, &job->run.outcome);
}

static void write_problem(qp_ctx *ctx, void *argument)
{
    qp_job *job = argument;
    if (job->error.code == QP_ERR_NOT_FULLY_QUANTIZED || job->error.code == QP_ERR_ACCURACY_NOT_MET)
        write_report(ctx, job);
    job->problem = qp_problem_write(ctx, &job->error, job->report);
}

/* A job that met a limit or was cancelled must still be able to say so. */
static const char *write_once(qp_job *job, void (*write)(qp_ctx *, void *), const qp_str *text,
                              size_t *size)
{
    job->ctx.limits[QP_LIMIT_MEMORY_BYTES] = UINT64_MAX;
    if (!text->data)
        qp_try(&job->ctx, write, job);
    if (size)
        *size = text->size;
    return text->data;
}

static bool has_succeeded(const qp_job *job)
{
    return job->has_run && job->error.code == QP_OK;
}

const char *qp_job_report(qp_job *job, size_t *size)
{
    return has_succeeded(job) ? write_once(job, write_report, &job->report, size) : NULL;
}

const char *qp_job_summary(qp_job *job, size_t *size)
{
    return has_succeeded(job) ? write_once(job, write_summary, &job->summary_text, size) : NULL;
}

const char *qp_job_warnings(qp_job *job, size_t *size)
{
    return has_succeeded(job) ? write_once(job, write_warnings, &job->warnings, size) : NULL;
}

const char *qp_job_problem(qp_job *job, size_t *size)
{
    return job->error.code != QP_OK ? write_once(job, write_problem, &job->problem, size) : NULL;
}
