#include "daemon/jobs/rewrite_job.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/json.h"

enum { LONGEST_PROBLEM = 8192 };

static json_t *keep_results(qd_store *store, const char *id, qd_rewrite *rewrite, qd_error *error)
{
    size_t count;
    const qp_bytes *model = qp_job_model(rewrite->job, &count);
    qp_bytes report;
    if (!qd_rewrite_report(rewrite, &report, error) ||
        !qd_store_put(store, id, QD_PART_MODEL, model, count, error) ||
        !qd_store_put(store, id, QD_PART_REPORT, &report, 1, error))
        return NULL;
    json_t *summary = json_loads(qp_job_summary(rewrite->job, NULL), 0, NULL);
    bool needs_tflite;
    qp_job_identify(rewrite->job, &needs_tflite);
    return json_pack("{so so ss sb}", "summary", summary, "counts", qd_rewrite_counts(rewrite),
                     "suffix", qp_job_model_suffix(rewrite->job), "needs_tflite", needs_tflite);
}

static json_t *keep_problem(qd_store *store, const char *id, json_t *problem, qd_error *error)
{
    char *text = qd_json_dump(problem);
    qp_bytes whole = { (const uint8_t *)text, text ? strlen(text) : 0 };
    json_t *kept = NULL;
    if (text && whole.size <= LONGEST_PROBLEM) {
        kept = json_incref(problem);
    } else if (text && qd_store_put(store, id, QD_PART_PROBLEM, &whole, 1, error)) {
        kept = json_copy(problem);
        json_object_del(kept, "nodes");
        json_object_del(kept, "report");
    }
    free(text);
    return kept;
}

/* Fills `uploads`, by input, for the caller to release. Only the model must be there. */
static bool load_inputs(qd_store *store, const char *id, qd_inputs *inputs, qd_content *uploads,
                        qd_error *error)
{
    for (qd_input input = 0; input < QD_INPUT_COUNT; input++) {
        qd_error cause;
        if (qd_store_get(store, id, qd_part_of(input), &uploads[input], &cause))
            inputs->files[input] = uploads[input].bytes;
        else if (cause.code != QD_ERR_NOT_FOUND)
            return qd_fail(error, cause.code, "%s", cause.detail);
        else if (input == QD_INPUT_MODEL)
            return qd_fail(error, QD_ERR_INTERNAL, "the job's model is missing from the store");
    }
    return true;
}

json_t *qd_rewrite_job_options(const qd_job *job)
{
    json_auto_t *result = qd_job_result(job);
    bool needs_tflite = json_is_true(json_object_get(result, "needs_tflite"));
    json_auto_t *options = json_pack("{ss}", "mode", needs_tflite ? "tflite" : "training");
    bool read = json_object_update_new(options, json_loads(job->options, 0, NULL)) == 0;
    return read ? json_incref(options) : NULL;
}

/* The library warns of a frozen model that came with no mode, so it is told of the mode `training`
 * only where samples would make it take another. */
static qd_rewrite *prepare_rewrite(const qd_config *config, const qd_job *job,
                                   const qd_inputs *inputs, qd_error *error)
{
    json_auto_t *query = qd_inputs_have_samples(inputs) ? qd_rewrite_job_options(job)
                                                        : json_loads(job->options, 0, NULL);
    if (!query)
        qd_fail_memory(error);
    qd_rewrite *rewrite = query ? qd_rewrite_new(config, query, error) : NULL;
    if (rewrite)
        qd_inputs_give(inputs, rewrite->job);
    return rewrite;
}

static json_t *try_rewrite(const qd_config *config, qd_attempt *attempt, bool *failed,
                           qd_error *error)
{
    const qd_job *job = qd_attempt_job(attempt);
    qd_store *store = qd_attempt_store(attempt);
    qd_inputs inputs = { 0 };
    qd_content uploads[QD_INPUT_COUNT] = { 0 };
    qd_rewrite *rewrite = load_inputs(store, job->id, &inputs, uploads, error)
                              ? prepare_rewrite(config, job, &inputs, error)
                              : NULL;
    json_t *result = NULL;
    if (rewrite && qd_attempt_rewrite(attempt, rewrite, error)) {
        *failed = rewrite->failed;
        result = *failed ? keep_problem(store, job->id, rewrite->problem, error)
                         : keep_results(store, job->id, rewrite, error);
    }
    qd_rewrite_free(rewrite);
    for (size_t i = 0; i < QD_COUNT(uploads); i++)
        qd_content_release(&uploads[i]);
    return result;
}

/* A job is retried without limit while the store is down or full, or memory is short. Any other
 * error of ours fails it once it has had --max-attempts attempts. */
static json_t *run(void *user, qd_attempt *attempt, bool *failed, qd_error *error)
{
    const qd_config *config = user;
    json_t *result = try_rewrite(config, attempt, failed, error);
    if (result || error->code == QD_ERR_UNAVAILABLE || error->code == QD_ERR_STORAGE_FULL ||
        (uint64_t)qd_attempt_job(attempt)->attempts < config->max_attempts)
        return result;
    *failed = true;
    return qd_problem_from_error(error);
}

qd_kind qd_rewrite_job_kind(const qd_config *config)
{
    return (qd_kind){ QD_KIND_REWRITE, config->workers, run, .user = (void *)config };
}
