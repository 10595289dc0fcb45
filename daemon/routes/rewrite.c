#include "daemon/routes/rewrite.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/routes/form.h"

/* Lives until the reply has been sent, which is read from the job's own memory. */
typedef struct call {
    qd_rewrite *rewrite;
    qp_bytes report;
} call;

static void release_call(void *state)
{
    qd_rewrite_free(((call *)state)->rewrite);
    free(state);
}

static void cancel_call(void *state)
{
    qp_job_cancel(((call *)state)->rewrite->job);
}

/* A wrong option is refused before the model is uploaded. */
void qd_prepare_rewrite(qd_request *request)
{
    const qd_app *app = qd_request_context(request);
    qd_error error;
    call *state = calloc(1, sizeof *state);
    if (!state)
        qd_fail_memory(&error);
    else if ((state->rewrite = qd_rewrite_new(app->config, qd_request_query(request), &error))) {
        qd_request_attach(request, state, release_call, cancel_call);
        return;
    }
    free(state);
    qd_reply_error(request, &error);
}

/* The two usual slips with curl both give a "form" that has no line break. */
static void hint_at_curl(const qd_request *request, json_t *problem)
{
    const char *type = qd_request_header(request, "Content-Type");
    qp_bytes body = qd_request_body(request);
    if (type && strcmp(type, "application/x-www-form-urlencoded") == 0 &&
        strcmp(qd_problem_code(problem), qd_code_name(QD_ERR_INVALID_MODEL)) == 0 &&
        !memchr(body.data, '\n', body.size))
        json_object_set_new(problem, "detail",
                            json_sprintf("%s. With curl, write --data-binary @FILE: -d damages a "
                                         "file, and without the @ only its name is sent",
                                         qd_problem_detail(problem)));
}

/* Returns NULL once it has replied with a problem. */
static call *run(qd_request *request, bool with_report)
{
    const qd_app *app = qd_request_context(request);
    call *state = qd_request_state(request);
    qd_rewrite *rewrite = state->rewrite;
    qd_error error;
    qd_form form;
    if (qd_form_read(&form, qd_request_header(request, "Content-Type"), qd_request_body(request),
                     &error)) {
        qd_rewrite_set_inputs(rewrite, &form.inputs);
        if (!qd_rewrite_run(rewrite, qd_pool_spare(app->pool))) {
            hint_at_curl(request, rewrite->problem);
            qd_reply_problem(request, rewrite->problem);
            return NULL;
        }
        if (!with_report || qd_rewrite_report(rewrite, &state->report, &error))
            return state;
    }
    qd_reply_error(request, &error);
    return NULL;
}

/* The quality that an Accept header gives to a type that it names; 0 for any other. */
static double quality_of(const char *accept, const char *type)
{
    const char *found = accept ? strcasestr(accept, type) : NULL;
    if (!found)
        return 0;
    const char *quality = strcasestr(found, "q=");
    return quality && quality < found + strcspn(found, ",") ? strtod(quality + 2, NULL) : 1;
}

static bool wants_json(const qd_request *request)
{
    const char *accept = qd_request_header(request, "Accept");
    double json = quality_of(accept, "application/json");
    return json > 0 && json >= quality_of(accept, "application/octet-stream");
}

void qd_reply_model_headers(qd_request *request, const json_t *summary, const char *suffix)
{
    char line[QD_SUMMARY_SIZE];
    qd_summary_format(line, summary);
    qd_reply_header(request, "Quantd-Summary", "%s", line);
    qd_reply_header(request, "Content-Disposition", "attachment; filename=\"model%s\"", suffix);
}

void qd_handle_rewrite(qd_request *request)
{
    static const qp_bytes frame[] = { QD_BYTES("{\"report\":"), QD_BYTES(",\"model\":\""),
                                      QD_BYTES("\"}\n") };
    bool as_json = wants_json(request);
    const call *state = run(request, as_json);
    if (!state)
        return;

    const qp_job *job = state->rewrite->job;
    qd_section model = { .base64 = as_json };
    model.pieces = qp_job_model(job, &model.count);
    if (as_json) {
        const qd_section sections[] = { QD_PLAIN(&frame[0]), QD_PLAIN(&state->report),
                                        QD_PLAIN(&frame[1]), model, QD_PLAIN(&frame[2]) };
        qd_reply_sections(request, "application/json", sections, QD_COUNT(sections));
    } else {
        qd_reply_sections(request, "application/octet-stream", &model, 1);
    }
    json_t *summary = qd_rewrite_summary(state->rewrite);
    qd_reply_model_headers(request, summary, qp_job_model_suffix(job));
    json_decref(summary);
}

void qd_handle_inspect(qd_request *request)
{
    const call *state = run(request, true);
    if (state)
        qd_reply_sections(request, "application/json", &(qd_section)QD_PLAIN(&state->report), 1);
}
