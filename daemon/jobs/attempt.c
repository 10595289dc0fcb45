#include "daemon/jobs/attempt.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/clock.h"
#include "daemon/base/json.h"
#include "daemon/base/telemetry/log.h"
#include "daemon/base/telemetry/metrics.h"
#include "daemon/jobs/state.h"

enum { FIRST_PAUSE = 1000, LONGEST_PAUSE = 300000, RECORD_RETRY_PAUSE = 250 };

const qd_job *qd_attempt_job(const qd_attempt *attempt)
{
    return &attempt->job;
}

qd_queue *qd_attempt_queue(const qd_attempt *attempt)
{
    return attempt->group->queue;
}

qd_store *qd_attempt_store(const qd_attempt *attempt)
{
    return attempt->group->queue->store;
}

bool qd_attempt_is_cancelled(const qd_attempt *attempt)
{
    return atomic_load(&attempt->cancelled);
}

static bool check_not_cancelled(const qd_attempt *attempt, qd_error *error)
{
    return !qd_attempt_is_cancelled(attempt) ||
           qd_fail(error, QD_ERR_UNAVAILABLE, "the attempt was cancelled");
}

typedef struct pool_work {
    qd_rewrite *rewrite;
    qd_pool *pool;
} pool_work;

static void rewrite_and_report(void *data)
{
    pool_work *work = data;
    qd_rewrite *rewrite = work->rewrite;
    qp_bytes report;
    qd_error error;
    if (qd_rewrite_run(rewrite, qd_pool_idle_workers(work->pool)) &&
        !qd_rewrite_report(rewrite, &report, &error)) {
        rewrite->failed = true;
        rewrite->problem = qd_problem_from_error(&error);
    }
}

static void set_rewriting(qd_attempt *attempt, qd_rewrite *rewrite)
{
    pthread_mutex_lock(&attempt->group->queue->lock);
    attempt->rewriting = rewrite;
    pthread_mutex_unlock(&attempt->group->queue->lock);
}

bool qd_attempt_rewrite(qd_attempt *attempt, qd_rewrite *rewrite, qd_error *error)
{
    pool_work work = { rewrite, attempt->group->queue->pool };
    set_rewriting(attempt, rewrite);
    if (!qd_attempt_is_cancelled(attempt))
        qd_pool_run_job(work.pool, rewrite_and_report, &work);
    set_rewriting(attempt, NULL);
    if (!check_not_cancelled(attempt, error))
        return false;
    if (rewrite->failed && !rewrite->problem)
        return qd_fail_memory(error);
    return !qd_problem_is_transient(rewrite->problem) ||
           qd_fail(error, QD_ERR_UNAVAILABLE, "%s", qd_problem_detail(rewrite->problem));
}

static json_t *run_kind(qd_attempt *attempt, bool *failed, qd_error *error)
{
    const qd_kind *kind = &attempt->group->kind;
    int64_t interruptions = attempt->job.interruptions;
    if (!check_not_cancelled(attempt, error))
        return NULL;
    qd_fail_memory(error); /* the cause, if the kind returns NULL and sets none */
    if ((uint64_t)interruptions < attempt->group->queue->config->max_attempts)
        return kind->run(kind->user, attempt, failed, error);

    qd_fail(error, QD_ERR_INTERNAL,
            "the daemon died %" PRId64 " times while it ran this job, which is the limit "
            "(--max-attempts); if it ran out of memory, lower --max-memory or --workers",
            interruptions);
    json_t *problem = qd_problem_from_error(error);
    if (problem && kind->abandon)
        kind->abandon(kind->user, attempt, problem);
    *failed = true;
    return problem;
}

static uint64_t pause_after(const qd_attempt *attempt)
{
    if (qd_attempt_is_cancelled(attempt))
        return 0;
    uint64_t pause = FIRST_PAUSE;
    for (int64_t i = 1; i < attempt->job.attempts && pause < LONGEST_PAUSE; i++)
        pause *= 2;
    return pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE;
}

/* Keeps trying while the store is down or full. Giving up would let the lease run out, which counts
 * against the job as a crash of the daemon. */
static bool record(const qd_attempt *attempt, const qd_job *outcome, qd_error *error)
{
    qd_records *records = qd_attempt_store(attempt)->records;
    while (qd_job_has_ended(outcome)
               ? !QD_INVOKE(records, finish, outcome, error)
               : !QD_INVOKE(records, release, outcome, pause_after(attempt), error)) {
        if (error->code == QD_ERR_NOT_FOUND || qd_attempt_is_cancelled(attempt))
            return false;
        qd_write_failure_note(&attempt->group->queue->write_failure, error);
        uv_sleep(RECORD_RETRY_PAUSE);
    }
    return true;
}

/* The end could not be recorded: another attempt has the job now, or it was deleted. In the second
 * case the files that this attempt wrote since are removed. Returns the outcome, for the log. */
static const char *clean_up_unrecorded(const qd_attempt *attempt)
{
    qd_store *store = qd_attempt_store(attempt);
    qd_job job = { 0 };
    qd_error error;
    bool removed = !QD_INVOKE(store->records, find, attempt->job.id, &job, &error) &&
                   error.code == QD_ERR_NOT_FOUND;
    qd_job_clear(&job);
    if (removed)
        qd_store_discard(store, attempt->job.id, QD_PART_COUNT - 1);
    return removed ? "cancelled" : "lost";
}

/* With no result the job is queued again, with `cause` as its last error. Returns the outcome, for
 * the log. */
static const char *end_attempt(const qd_attempt *attempt, const json_t *result, bool failed,
                               const qd_error *cause)
{
    qd_error error;
    qd_job outcome = attempt->job;
    outcome.result = qd_json_dump(result);
    bool ends = outcome.result != NULL;
    if (ends) {
        outcome.state = failed ? QD_FAILED : QD_SUCCEEDED;
    } else if (!qd_attempt_is_cancelled(attempt)) {
        json_auto_t *problem = qd_problem_from_error(cause);
        outcome.result = qd_json_dump(problem);
    }
    bool recorded = record(attempt, &outcome, &error);
    free(outcome.result);
    if (!recorded)
        return clean_up_unrecorded(attempt);
    if (!ends)
        return "requeued";
    qd_store_discard(qd_attempt_store(attempt), attempt->job.id, QD_PART_LAST_UPLOADED);
    return qd_state_name(outcome.state);
}

void qd_attempt_run(qd_attempt *attempt)
{
    const qd_job *job = &attempt->job;
    qd_upkeep *upkeep = attempt->group->queue->upkeep;
    const char *kind = attempt->group->kind.name;
    double began_at = qd_clock_steady();
    qd_upkeep_recount(upkeep);
    if (job->attempts == 1)
        qd_metrics_observe(QD_METRIC_JOB_WAIT_SECONDS, QD_LABELS(kind),
                           (double)(job->started_at - job->created_at));

    qd_error error;
    qd_writer writer;
    bool failed = false;
    qd_upkeep_begin_writing(upkeep, &writer);
    json_t *result = run_kind(attempt, &failed, &error);
    qd_upkeep_end_writing(upkeep, &writer);
    const char *outcome = end_attempt(attempt, result, failed, &error);

    const char *code = NULL;
    const char *detail = NULL;
    if (result && failed) {
        code = qd_problem_code(result);
        detail = qd_problem_detail(result);
    } else if (!result && !qd_attempt_is_cancelled(attempt)) {
        code = qd_code_name(error.code);
        detail = error.detail;
    }
    double duration = qd_clock_steady() - began_at;
    qd_metrics_add(QD_METRIC_JOB_ATTEMPTS, QD_LABELS(kind, outcome), 1);
    qd_metrics_observe(QD_METRIC_JOB_SECONDS, QD_LABELS(kind), duration);
    QD_LOG(code ? QD_WARNING : QD_INFO, "job", QD_TEXT("request_id", job->request_id),
           QD_TEXT("job_id", job->id), QD_TEXT("kind", kind), QD_NUMBER("attempt", job->attempts),
           QD_TEXT("outcome", outcome), QD_TEXT("code", code), QD_TEXT("detail", detail),
           QD_NUMBER("duration_ms", duration));
    json_decref(result);
}
