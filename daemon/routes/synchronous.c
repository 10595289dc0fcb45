#include "daemon/routes/synchronous.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/pieces.h"
#include "daemon/base/text.h"
#include "daemon/routes/form.h"
#include "daemon/routes/held_result.h"

enum { MOST_TRIES = 16, LARGEST_TRIED_BODY = 16 << 20 };
enum { WANTS_MODEL = 1, WANTS_REPORT = 2 };

/* Lives until the reply has been sent. */
typedef struct rewrite_state {
    pthread_mutex_t lock; /* the loop may cancel the rewrite while the worker frees it */
    qd_rewrite *rewrite;
    bool cancelled;
    bool interrupted; /* its trial took too long: see worker_pool.h */

    qd_held_result result;
    json_t *counts;
    char suffix[32];
} rewrite_state;

/* Frees the old one. `fresh` may be NULL. */
static void replace_rewrite(rewrite_state *state, qd_rewrite *fresh)
{
    pthread_mutex_lock(&state->lock);
    qd_rewrite *old = state->rewrite;
    state->rewrite = fresh;
    if (fresh && state->cancelled)
        qd_rewrite_cancel(fresh);
    pthread_mutex_unlock(&state->lock);
    qd_rewrite_free(old);
}

static void release_state(void *data)
{
    rewrite_state *state = data;
    replace_rewrite(state, NULL);
    qd_held_result_release(&state->result);
    json_decref(state->counts);
    free(state);
}

static void interrupt_rewrite(void *data)
{
    rewrite_state *state = data;
    pthread_mutex_lock(&state->lock);
    state->interrupted = true;
    qd_rewrite_cancel(state->rewrite);
    pthread_mutex_unlock(&state->lock);
}

static void cancel_rewrite(void *data)
{
    rewrite_state *state = data;
    pthread_mutex_lock(&state->lock);
    state->cancelled = true;
    if (state->rewrite)
        qd_rewrite_cancel(state->rewrite);
    pthread_mutex_unlock(&state->lock);
}

/* A wrong option is refused before the model is uploaded. */
void qd_prepare_rewrite(qd_request *request)
{
    const qd_app *app = qd_request_context(request);
    qd_error error;
    rewrite_state *state = qd_allocate(sizeof *state, &error);
    if (state) {
        *state = (rewrite_state){ .lock = PTHREAD_MUTEX_INITIALIZER };
        qd_request_attach(request, state, release_state, cancel_rewrite);
        if (qd_form_check_encoding(request, &error))
            state->rewrite = qd_rewrite_new(app->config, qd_request_query(request), &error);
    }
    if (!state || !state->rewrite)
        qd_reply_error(request, &error);
}

/* curl's -d strips the line breaks from a file, and without the @ it sends only the file's name.
 * Either way the body is typed as a URL-encoded form and has no line break. */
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

static void hold_result(qd_request *request, rewrite_state *state, int wanted)
{
    qd_rewrite *rewrite = state->rewrite;
    QD_COPY(state->suffix, qp_job_model_suffix(rewrite->job));
    if (wanted & WANTS_MODEL)
        state->result.model = qp_job_model(rewrite->job, &state->result.count);
    if (!qd_held_result_copy(&state->result, rewrite, qd_request_body(request))) {
        qd_account_end_work(&rewrite->account);
        return;
    }
    replace_rewrite(state, NULL);
    if (!state->result.needs_upload)
        qd_request_drop_body(request);
}

static bool rewrite_once(qd_request *request, rewrite_state *state, int wanted, qd_error *error)
{
    const qd_app *app = qd_request_context(request);
    qd_form form;
    if (!qd_form_read(&form, qd_request_header(request, "Content-Type"), qd_request_body(request),
                      error))
        return false;
    qd_inputs_give(&form.inputs, state->rewrite->job);
    if (!qd_rewrite_run(state->rewrite, qd_pool_idle_workers(app->pool)) ||
        (wanted & WANTS_REPORT && !qd_rewrite_report(state->rewrite, &state->result.report, error)))
        return false;
    state->counts = qd_rewrite_counts(state->rewrite);
    return state->counts || qd_fail_memory(error);
}

static bool gave_way(const qd_rewrite *rewrite)
{
    return rewrite->shortage.code == QD_ERR_QUEUE_FULL && rewrite->account.gave_way;
}

/* If this fails, the last rewrite stays, with its problem. */
static bool start_again(qd_request *request, rewrite_state *state)
{
    const qd_app *app = qd_request_context(request);
    qd_error ignored;
    qd_rewrite *fresh = qd_rewrite_new(app->config, qd_request_query(request), &ignored);
    if (fresh)
        replace_rewrite(state, fresh);
    return fresh != NULL;
}

/* A rewrite that gave its memory up for an older one starts again, which spares the client another
 * upload. */
static bool rewrite_with_retries(qd_request *request, rewrite_state *state, int wanted,
                                 qd_error *error)
{
    for (int tries = 1; !rewrite_once(request, state, wanted, error); tries++)
        if (!gave_way(state->rewrite) || tries == MOST_TRIES || !start_again(request, state))
            return false;
    return true;
}

/* Returns whether the trial has settled the request, with a result or with a problem. */
static bool rewrite_on_trial(qd_request *request, rewrite_state *state, int wanted, bool *succeeded,
                             qd_error *error)
{
    const qd_app *app = qd_request_context(request);
    if (qd_request_body(request).size > LARGEST_TRIED_BODY)
        return false;
    state->rewrite->account.never_waits = true;
    qd_pool_set_interrupt(app->pool, interrupt_rewrite, state);
    *succeeded = rewrite_once(request, state, wanted, error);
    qd_pool_set_interrupt(app->pool, NULL, NULL);
    bool was_cut_short = !*succeeded && (state->interrupted || gave_way(state->rewrite));
    return !was_cut_short || !start_again(request, state);
}

/* Returns NULL once it has replied with a problem, or if the pool is to call the handler again. */
static const rewrite_state *run(qd_request *request, int wanted)
{
    const qd_app *app = qd_request_context(request);
    rewrite_state *state = qd_request_state(request);
    qd_error error;
    bool succeeded;
    if (!qd_pool_is_trial(app->pool)) {
        succeeded = rewrite_with_retries(request, state, wanted, &error);
    } else if (!rewrite_on_trial(request, state, wanted, &succeeded, &error)) {
        qd_pool_run_again(app->pool);
        return NULL;
    }
    if (succeeded) {
        hold_result(request, state, wanted);
        return state;
    }
    if (state->rewrite->failed) {
        hint_at_curl(request, state->rewrite->problem);
        qd_reply_problem(request, state->rewrite->problem);
    } else {
        qd_reply_error(request, &error);
    }
    replace_rewrite(state, NULL);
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

const char *qd_model_type(const char *suffix)
{
    return strcmp(suffix, ".h") == 0 ? "text/x-c" : "application/octet-stream";
}

void qd_reply_model_headers(qd_request *request, const json_t *counts, const char *suffix)
{
    char line[QD_SUMMARY_SIZE];
    qd_summary_format(line, counts);
    qd_reply_header(request, "Quantd-Summary", "%s", line);
    qd_reply_header(request, "Content-Disposition", "attachment; filename=\"model%s\"", suffix);
}

void qd_handle_rewrite(qd_request *request)
{
    static const qp_bytes frame[] = { QD_BYTES("{\"report\":"), QD_BYTES(",\"model\":\""),
                                      QD_BYTES("\"}\n") };
    bool as_json = wants_json(request);
    const rewrite_state *state = run(request, as_json ? WANTS_MODEL | WANTS_REPORT : WANTS_MODEL);
    if (!state)
        return;

    qd_section model = { state->result.model, state->result.count, .base64 = as_json };
    if (as_json) {
        const qd_section sections[] = { QD_PLAIN(&frame[0]), QD_PLAIN(&state->result.report),
                                        QD_PLAIN(&frame[1]), model, QD_PLAIN(&frame[2]) };
        qd_reply_sections(request, "application/json", sections, QD_COUNT(sections));
    } else {
        qd_reply_sections(request, qd_model_type(state->suffix), &model, 1);
    }
    qd_reply_model_headers(request, state->counts, state->suffix);
}

void qd_handle_inspect(qd_request *request)
{
    const rewrite_state *state = run(request, WANTS_REPORT);
    if (state)
        qd_reply_sections(request, "application/json", &(qd_section)QD_PLAIN(&state->result.report),
                          1);
}
