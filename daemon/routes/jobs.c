#include "daemon/routes/jobs.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/id.h"
#include "daemon/base/json.h"
#include "daemon/base/settings/query.h"
#include "daemon/base/text.h"
#include "daemon/jobs/rewrite_job.h"
#include "daemon/routes/form.h"

enum { DEFAULT_PAGE = 100, LONGEST_PAGE = 1000, LONGEST_WAIT_SECONDS = 86400 };

static json_t *describe_time(int64_t timestamp)
{
    char text[QD_TIME_SIZE];
    qd_clock_format(text, timestamp);
    return timestamp ? json_string(text) : json_null();
}

static json_t *describe_progress(const qd_job *job)
{
    if (job->state != QD_RUNNING)
        return json_null();
    return json_pack("{ss sf}", "stage", *job->stage ? job->stage : "reading", "fraction",
                     (double)job->permille / 1000);
}

static json_t *describe(const qd_app *app, const qd_job *job)
{
    json_auto_t *result = qd_job_result(job);
    if (!result && !qd_job_has_ended(job))
        result = qd_queue_write_failure(app->queue);
    // clang-format off
    return json_pack("{ss ss? ss so sI so so so so sO? sO? sO?}",
        "id", job->id,
        "name", *job->name ? job->name : NULL,
        "state", qd_state_name(job->state),
        "options", qd_rewrite_job_options(job),
        "attempts", (json_int_t)job->attempts,
        "created_at", describe_time(job->created_at),
        "started_at", describe_time(job->started_at),
        "finished_at", describe_time(job->finished_at),
        "progress", describe_progress(job),
        "summary", job->state == QD_SUCCEEDED ? json_object_get(result, "summary") : NULL,
        "error", job->state == QD_FAILED ? result : NULL,
        "last_error", qd_job_has_ended(job) ? NULL : result);
    // clang-format on
}

bool qd_find_job(qd_request *request, const char *id, qd_job *job, qd_error *error)
{
    qd_app *app = qd_request_context(request);
    *job = (qd_job){ 0 };
    if (qd_id_is_valid(id) && !QD_INVOKE(app->store.records, find, id, job, error) &&
        error->code != QD_ERR_NOT_FOUND)
        return false;
    if (strcmp(job->kind, QD_KIND_REWRITE) == 0)
        return true;
    qd_job_clear(job);
    return qd_fail(error, QD_ERR_NOT_FOUND,
                   "there is no job \"%.100s\"; it may have been deleted, or have expired", id);
}

/* POST /v1/jobs */

static bool check_key(const char *key, qd_error *error)
{
    const size_t longest = sizeof((qd_job *)NULL)->key - 1;
    size_t length = 0;
    while (key && key[length] >= ' ' && key[length] <= '~')
        length++;
    return !key || (length > 0 && length <= longest && !key[length]) ||
           qd_fail(error, QD_ERR_INVALID_OPTION,
                   "Idempotency-Key takes 1 to %zu printable ASCII characters", longest);
}

static bool check_name(const char *name, qd_error *error)
{
    const size_t longest = sizeof((qd_job *)NULL)->name - 1;
    return strlen(name) <= longest ||
           qd_fail(error, QD_ERR_INVALID_OPTION, "\"name\" takes up to %zu bytes", longest);
}

/* The query less "name", which is the job's and no option of the rewrite. The caller owns it. */
static json_t *copy_options(const qd_request *request, qd_error *error)
{
    json_t *options = json_copy(qd_request_query(request));
    if (!options)
        qd_fail_memory(error);
    json_object_del(options, "name");
    return options;
}

void qd_prepare_submission(qd_request *request)
{
    const qd_app *app = qd_request_context(request);
    qd_error error;
    json_auto_t *query = copy_options(request, &error);
    if (!query || !qd_query_check(query, &error) || !qd_form_check_encoding(request, &error) ||
        !check_name(qd_json_text(qd_request_query(request), "name"), &error) ||
        !check_key(qd_request_header(request, "Idempotency-Key"), &error) ||
        !qd_queue_is_ready(app->queue, &error))
        qd_reply_error(request, &error);
}

/* The mode that the files choose. This thread is no worker, so it unpacks only a little of a
 * compressed model. NULL if that does not tell, or the model is damaged: the run then decides. */
static const char *default_mode(const qd_inputs *inputs)
{
    enum { MOST_BYTES = 16 << 20, MOST_MILLISECONDS = 1000 };
    if (qd_inputs_have_samples(inputs))
        return "tflite";
    qp_job *job = qp_job_new();
    if (!job)
        return NULL;
    qp_job_set_limit(job, QP_LIMIT_MEMORY_BYTES, MOST_BYTES);
    qp_job_set_limit(job, QP_LIMIT_MILLISECONDS, MOST_MILLISECONDS);
    qd_inputs_give(inputs, job);
    bool needs_tflite;
    qp_code code = qp_job_identify(job, &needs_tflite);
    qp_job_free(job);
    return code != QP_OK ? NULL : needs_tflite ? "tflite" : "training";
}

/* The options with that mode unless they name one, checked. The caller owns them. */
static json_t *settle_mode(json_t *options, const char *mode, qd_error *error)
{
    json_auto_t *settled = json_pack("{ss*}", "mode", mode);
    bool valid = (json_object_update(settled, options) == 0 || qd_fail_memory(error)) &&
                 qd_query_check(settled, error);
    return valid ? json_incref(settled) : NULL;
}

static bool submit(qd_request *request, qd_job *job, qd_error *error)
{
    const qd_app *app = qd_request_context(request);
    qd_form form;
    if (!qd_form_read(&form, qd_request_header(request, "Content-Type"), qd_request_body(request),
                      error))
        return false;
    if (form.inputs.files[QD_INPUT_MODEL].size == 0)
        return qd_fail(error, QD_ERR_INVALID_MODEL, "the model is empty: send it as the body");
    json_auto_t *options = copy_options(request, error);
    const char *mode = json_object_get(options, "mode") ? NULL : default_mode(&form.inputs);
    json_auto_t *settled = options ? settle_mode(options, mode, error) : NULL;
    bool is_tflite = mode && strcmp(mode, "tflite") == 0;
    const char *name = qd_json_text(qd_request_query(request), "name");
    qd_submission submission = {
        .kind = QD_KIND_REWRITE,
        .request_id = qd_request_id(request),
        .key = qd_request_header(request, "Idempotency-Key"),
        .options = options,
        .settled = is_tflite ? settled : NULL, /* see qd_rewrite_job_options */
        .name = *name ? name : form.file_name,
        .inputs = form.inputs,
    };
    return settled && qd_queue_submit(app->queue, &submission, job, error);
}

void qd_handle_submission(qd_request *request)
{
    qd_job job = { 0 };
    qd_error error;
    if (submit(request, &job, &error)) {
        qd_reply_json(request, 202, describe(qd_request_context(request), &job));
        qd_reply_header(request, "Location", "/v1/jobs/%s", job.id);
    } else {
        qd_reply_error(request, &error);
    }
    qd_job_clear(&job);
}

/* GET /v1/jobs */

static bool read_state(const char *name, qd_state *state, qd_error *error)
{
    *state = qd_state_from_name(name);
    return !*name || *state != QD_STATE_COUNT ||
           qd_fail(error, QD_ERR_INVALID_OPTION,
                   "\"state\" takes queued, running, succeeded or failed, not \"%.100s\"", name);
}

/* A page's "next" is a sequence number, which outlives its job. A job's id will do too. */
static bool read_cursor(qd_request *request, const char *after, int64_t *before, qd_error *error)
{
    if (qd_id_is_valid(after)) {
        qd_job job;
        bool found = qd_find_job(request, after, &job, error);
        *before = job.sequence;
        qd_job_clear(&job);
        return found;
    }
    char *end;
    *before = strtoll(after, &end, 10);
    return !*after || (*before > 0 && !*end) ||
           qd_fail(error, QD_ERR_INVALID_OPTION,
                   "\"after\" takes the \"next\" of the page before, not \"%.100s\"", after);
}

static bool read_filter(qd_request *request, qd_job_filter *filter, qd_error *error)
{
    json_t *query = qd_request_query(request);
    qd_number_parameter limit = { "limit", DEFAULT_PAGE, .low = 1, .high = LONGEST_PAGE,
                                  .whole = true };
    bool valid = qd_query_allow(query, QD_NAMES("state", "limit", "after"), error) &&
                 qd_query_number(query, &limit, error) &&
                 read_state(qd_json_text(query, "state"), &filter->state, error) &&
                 read_cursor(request, qd_json_text(query, "after"), &filter->before, error);
    filter->limit = (size_t)limit.value;
    return valid;
}

/* Asks for one job more than the page holds, to learn whether another page follows. */
static json_t *read_page(const qd_app *app, qd_job_filter filter, qd_error *error)
{
    size_t page_size = filter.limit++;
    size_t count = 0;
    qd_job *jobs = calloc(filter.limit, sizeof *jobs);
    json_t *page = NULL;
    qd_fail_memory(error);
    if (jobs && QD_INVOKE(app->store.records, list, &filter, jobs, &count, error)) {
        json_t *described = json_array();
        json_t *next = count > page_size
                           ? json_sprintf("%lld", (long long)jobs[page_size - 1].sequence)
                           : json_null();
        for (size_t i = 0; i < count; i++) {
            if (i < page_size)
                json_array_append_new(described, describe(app, &jobs[i]));
            qd_job_clear(&jobs[i]);
        }
        page = json_pack("{so so}", "jobs", described, "next", next);
    }
    free(jobs);
    return page;
}

void qd_handle_job_list(qd_request *request)
{
    qd_app *app = qd_request_context(request);
    qd_error error;
    qd_job_filter filter = { .kind = QD_KIND_REWRITE };
    json_t *page = read_filter(request, &filter, &error) ? read_page(app, filter, &error) : NULL;
    if (page)
        qd_reply_json(request, 200, page);
    else
        qd_reply_error(request, &error);
}

/* GET and DELETE /v1/jobs/{id} */

void qd_prepare_wait(qd_request *request)
{
    json_t *query = qd_request_query(request);
    qd_error error;
    qd_number_parameter wait = { "wait", .high = LONGEST_WAIT_SECONDS };
    if (qd_query_allow(query, QD_NAMES("wait"), &error) && qd_query_number(query, &wait, &error))
        qd_request_watch(request, qd_request_path_parameter(request), wait.value * 1000);
    else
        qd_reply_error(request, &error);
}

void qd_handle_job(qd_request *request)
{
    qd_job job;
    qd_error error;
    if (!qd_find_job(request, qd_request_path_parameter(request), &job, &error))
        qd_reply_error(request, &error);
    else if (qd_job_has_ended(&job) || !qd_request_may_wait(request))
        qd_reply_json(request, 200, describe(qd_request_context(request), &job));
    qd_job_clear(&job);
}

void qd_handle_job_removal(qd_request *request)
{
    qd_app *app = qd_request_context(request);
    qd_job job;
    qd_error error;
    if (qd_find_job(request, qd_request_path_parameter(request), &job, &error) &&
        qd_store_remove(&app->store, job.id, &error))
        qd_reply(request, 204, NULL, "", 0);
    else
        qd_reply_error(request, &error);
    qd_job_clear(&job);
}
