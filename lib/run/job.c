/* The public face of a job: read the model, run the mode's pipeline, write the result. */
#include "lib/run/job.h"

#include "lib/formats/identify.h"
#include "lib/onnx/front_end.h"
#include "lib/options/table.h"
#include "lib/report/report.h"
#include "lib/run/modes.h"
#include "lib/run/tflite.h"
#include "lib/tensorflow/rewrite/plan/record.h"
#include "lib/tflite/read/front_end.h"

#include <math.h>
#include <stdlib.h>

static const qp_front_end *const front_ends[] = {
    [QP_FILE_OTHER] = &qp_tensorflow_front_end,
    [QP_FILE_ONNX] = &qp_onnx_front_end,
    [QP_FILE_TFLITE] = &qp_tflite_front_end,
};

struct qp_job {
    qp_ctx ctx;
    qp_source source;
    qp_options options; /* the caller's, with the mode settled */
    qp_run run;         /* of a mode that returns a graph */
    qp_written written;
    qp_report records;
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
        job->source = (qp_source){ &job->ctx, .options = &job->options };
        job->run.source = &job->source;
        job->records = (qp_report){ &job->options, .summary.snr_db = NAN };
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
    qp_files *folder;
    qp_file file;
} added_file;

static void add_file(qp_ctx *ctx, void *argument)
{
    added_file *added = argument;
    added->file.path = qp_concat(ctx, added->file.path);
    qp_push(ctx, added->folder, added->file);
}

static void add_to(qp_job *job, qp_files *folder, const char *path, qp_str bytes)
{
    qp_try(&job->ctx, add_file, &(added_file){ folder, { qp_str_of(path), bytes } });
}

void qp_job_add_file(qp_job *job, const char *path, const void *data, size_t size)
{
    add_to(job, &job->source.upload.files, path, borrow(data, size));
}

void qp_job_add_sample_file(qp_job *job, const char *path, const void *data, size_t size)
{
    job->source.samples_file = QP_STR("");
    add_to(job, &job->source.sample_folder, path, borrow(data, size));
}

void qp_job_add_validation_file(qp_job *job, const char *path, const void *data, size_t size)
{
    job->source.validation_file = QP_STR("");
    add_to(job, &job->source.validation_folder, path, borrow(data, size));
}

void qp_job_set_file_reader(qp_job *job, qp_file_reader *reader, void *user)
{
    job->source.upload.reader = reader;
    job->source.upload.reader_user = user;
}

void qp_job_set_ranges(qp_job *job, const void *json, size_t size)
{
    job->source.ranges_file = borrow(json, size);
}

void qp_job_set_samples(qp_job *job, const void *data, size_t size)
{
    job->source.samples_file = borrow(data, size);
}

void qp_job_set_validation(qp_job *job, const void *data, size_t size)
{
    job->source.validation_file = borrow(data, size);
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

void qp_job_set_memory_budget(qp_job *job, uint64_t bytes, qp_memory_account *spare)
{
    job->ctx.arena.budget = bytes;
    job->ctx.arena.spare_account = spare;
}

qp_progress qp_job_progress(const qp_job *job)
{
    return (qp_progress){ job->ctx.stage, job->ctx.fraction };
}

void qp_job_cancel(qp_job *job)
{
    atomic_store(&job->ctx.cancelled, true);
}

/* Settles the front end, and the mode if the caller named none. */
static void open_source(qp_ctx *ctx, qp_source *source)
{
    qp_options *options = source->options;
    qp_upload_open(ctx, &source->upload);
    qp_identity found = qp_identify(ctx, &source->upload);
    bool is_foreign = found.kind != QP_FILE_OTHER;
    if (!qp_option_was_given(options, "mode") &&
        (is_foreign || source->samples_file.data || source->validation_file.data))
        options->mode = QP_MODE_TFLITE;
    if (is_foreign && options->mode != QP_MODE_TFLITE)
        qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_FORMAT,
                            (qp_remedy){ QP_STR("Use that mode, and send samples"),
                                         { { "mode", QP_STR("tflite") } } },
                            "the input is %s, which only mode=tflite reads", found.name);
    source->front_end = front_ends[found.kind];
    source->file = found.file;
    qp_error error;
    if (qp_options_check(options, &error) != QP_OK)
        qp_fail(ctx, error.code, "%s", error.message);
}

static uint64_t count_bytes(const qp_upload *upload)
{
    uint64_t size = upload->bytes.size;
    QP_EACH (file, upload->files)
        size += file->bytes.size;
    return size;
}

static void rewrite(qp_ctx *ctx, void *argument)
{
    qp_job *job = argument;
    qp_source *source = &job->source;
    qp_summary *summary = &job->records.summary;
    const qp_options *options = &job->options;
    qp_poll(ctx);
    open_source(ctx, source);
    summary->bytes_before = count_bytes(&source->upload);
    qp_options_warn_ignored(ctx, options);
    bool measures = options->mode == QP_MODE_CONVERT || options->mode == QP_MODE_TFLITE;
    if (source->ranges_file.data && !measures)
        qp_warn(ctx, "option_ignored", QP_STR("only mode=convert and mode=tflite read ranges"));
    if (source->samples_file.data && !measures)
        qp_warn(ctx, "option_ignored", QP_STR("only mode=convert and mode=tflite read samples"));
    if (source->validation_file.data && options->mode != QP_MODE_TFLITE) {
        qp_warn(ctx, "option_ignored", QP_STR("only mode=tflite reads validation samples"));
        source->validation_file = (qp_str){ 0 };
    }

    if (options->mode == QP_MODE_TFLITE) {
        qp_str file = qp_run_tflite(ctx, source, &job->records);
        job->written =
            (qp_written){ .size = file.size,
                          .suffix = options->container == QP_CONTAINER_HEADER ? ".h" : ".tflite" };
        qp_push(ctx, &job->written.pieces, (qp_bytes){ (const uint8_t *)file.data, file.size });
    } else {
        job->written = qp_run_graph_mode(ctx, &job->run, &job->records);
        summary->bytes_after = job->written.unpacked_size;
    }
}

qp_code qp_job_rewrite(qp_job *job, const qp_options *options)
{
    qp_ctx *ctx = &job->ctx;
    if (job->has_run)
        return job->error.code;
    job->has_run = true;
    job->options = *options;
    if (ctx->error.code == QP_OK) {
        qp_clock_start(ctx);
        qp_try(ctx, rewrite, job);
        ctx->started = 0;
    }
    job->error = ctx->error.code == QP_OK ? (qp_error){ 0 } : ctx->error;
    return job->error.code;
}

static void identify(qp_ctx *ctx, void *argument)
{
    qp_source *source = argument;
    qp_upload_open(ctx, &source->upload);
    source->front_end = front_ends[qp_identify(ctx, &source->upload).kind];
}

qp_code qp_job_identify(qp_job *job, bool *needs_tflite)
{
    qp_ctx *ctx = &job->ctx;
    const qp_source *source = &job->source;
    if (!source->front_end && ctx->error.code == QP_OK) {
        qp_clock_start(ctx);
        qp_try(ctx, identify, &job->source);
        ctx->started = 0;
    }
    *needs_tflite = source->front_end && source->front_end != &qp_tensorflow_front_end;
    return source->front_end ? QP_OK : ctx->error.code;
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
    const qp_summary *summary = &job->records.summary;
    const uint64_t counts[] = {
        [QP_COUNT_LAYERS] = summary->layers,
        [QP_COUNT_LAYERS_QUANTIZED] = summary->layers_quantized,
        [QP_COUNT_BATCH_NORMS_FOLDED] = summary->batch_norms_folded,
        [QP_COUNT_QUANTIZERS] = summary->quantizers,
        [QP_COUNT_FLOAT_OPS] = summary->float_ops,
        [QP_COUNT_WARNINGS] = job->ctx.warnings.count,
        [QP_COUNT_NODES_BEFORE] = summary->nodes_before,
        [QP_COUNT_NODES_AFTER] = summary->nodes_after,
        [QP_COUNT_HELD_OUT] = summary->held_out,
    };
    return (size_t)what < QP_LENGTH(counts) ? counts[what] : 0;
}

double qp_job_snr_db(const qp_job *job)
{
    return job->records.summary.snr_db;
}

static void write_summary(qp_ctx *ctx, void *argument)
{
    qp_job *job = argument;
    job->summary_text = qp_summary_write(ctx, &job->records.summary);
}

static void write_warnings(qp_ctx *ctx, void *argument)
{
    qp_job *job = argument;
    job->warnings = qp_warnings_write(ctx);
}

static void write_report(qp_ctx *ctx, void *argument)
{
    qp_job *job = argument;
    const qp_run *run = &job->run;
    bool has_signature = job->written.size && run->container == QP_CONTAINER_SAVEDMODEL;
    if (run->model.graph)
        qp_record_details(ctx, &run->plan, has_signature ? &run->model.graph->signature : NULL,
                          job->written.tags, &job->records);
    job->report = qp_report_write(ctx, &job->records);
}

static void write_problem(qp_ctx *ctx, void *argument)
{
    qp_job *job = argument;
    if (job->error.code == QP_ERR_NOT_FULLY_QUANTIZED ||
        job->error.code == QP_ERR_ACCURACY_NOT_MET || job->error.code == QP_ERR_DOES_NOT_FIT)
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
