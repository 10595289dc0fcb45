#include "daemon/routes/results.h"

#include <stdlib.h>

#include "daemon/base/json.h"
#include "daemon/routes/jobs.h"
#include "daemon/routes/synchronous.h"

static void release_content(void *content)
{
    qd_content_release(content);
    free(content);
}

/* The request owns the bytes. They are read into memory here, because the loop, which sends them,
 * must not wait for the disk. */
static const qp_bytes *load(qd_request *request, const qd_job *job, qd_part part, qd_error *error)
{
    qd_app *app = qd_request_context(request);
    qd_content *content = qd_allocate(sizeof *content, error);
    if (!content)
        return NULL;
    qd_request_attach(request, content, release_content, NULL);
    if (!qd_store_get(&app->store, job->id, part, content, error))
        return NULL;
    qd_content_prefault(content);
    return &content->bytes;
}

static bool reply_failure(qd_request *request, const qd_job *job, qd_error *error)
{
    const qp_bytes *whole = load(request, job, QD_PART_PROBLEM, error);
    if (!whole && error->code != QD_ERR_NOT_FOUND)
        return false;
    json_t *problem = whole
                          ? json_loadb((const char *)whole->data, whole->size, JSON_ALLOW_NUL, NULL)
                          : qd_job_result(job);
    qd_reply_problem(request, problem);
    json_decref(problem);
    return true;
}

static bool reply_part(qd_request *request, const qd_job *job, qd_part part, qd_error *error)
{
    if (!qd_job_has_ended(job))
        return qd_fail(error, QD_ERR_NOT_FINISHED,
                       "the job is %s; GET /v1/jobs/%s?wait=60 waits for it",
                       qd_state_name(job->state), job->id);
    if (job->state == QD_FAILED)
        return reply_failure(request, job, error);

    qd_section body = QD_PLAIN(load(request, job, part, error));
    if (!body.pieces)
        return false;
    if (part != QD_PART_MODEL) {
        qd_reply_sections(request, "application/json", &body, 1);
        return true;
    }
    json_auto_t *result = qd_job_result(job);
    const char *suffix = qd_json_text(result, "suffix");
    qd_reply_sections(request, qd_model_type(suffix), &body, 1);
    qd_reply_model_headers(request, json_object_get(result, "counts"), suffix);
    return true;
}

static void handle_part(qd_request *request, qd_part part)
{
    qd_job job;
    qd_error error;
    if (!qd_find_job(request, qd_request_path_parameter(request), &job, &error) ||
        !reply_part(request, &job, part, &error))
        qd_reply_error(request, &error);
    qd_job_clear(&job);
}

void qd_handle_job_model(qd_request *request)
{
    handle_part(request, QD_PART_MODEL);
}

void qd_handle_job_report(qd_request *request)
{
    handle_part(request, QD_PART_REPORT);
}
