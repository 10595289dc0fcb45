/* The queue of durable jobs.
 *
 * Each kind of job has runner threads of its own. A runner claims a job from the store and calls
 * the kind's function, which is plain blocking code: it may use the network and the store, and
 * hands rewrites to the worker pool with qd_attempt_rewrite. The queue renews the lease meanwhile,
 * and then records how the attempt ended. An attempt can be cut short anywhere, and made again here
 * or on another replica, so what it does must be safe to repeat. */
#ifndef QD_JOBS_QUEUE_H
#define QD_JOBS_QUEUE_H

#include "daemon/jobs/rewrite.h"
#include "daemon/jobs/worker_pool.h"
#include "daemon/store/store.h"

typedef struct qd_queue qd_queue;
typedef struct qd_attempt qd_attempt;

/* A kind of job. commands/serve_command.c lists those that the daemon runs. */
typedef struct qd_kind {
    const char *name; /* stored in records: never changes */
    size_t runners;   /* how many such jobs may run at once */

    /* Ends the job by returning its result, which the queue then owns: any JSON object for success,
     * or a problem with `*failed` set. Or returns NULL with `error` filled, to be called again
     * after a pause that doubles from 1 s to 5 minutes; the kind gives up by looking at
     * job->attempts. */
    json_t *(*run)(void *user, qd_attempt *attempt, bool *failed, qd_error *error);

    /* Optional. Called in place of `run` for a job that has been interrupted --max-attempts times,
     * just before it fails with this problem. */
    void (*abandon)(void *user, qd_attempt *attempt, const json_t *problem);

    void *user;
} qd_kind;

/* For a kind's functions */

const qd_job *qd_attempt_job(const qd_attempt *attempt);
qd_queue *qd_attempt_queue(const qd_attempt *attempt);
qd_store *qd_attempt_store(const qd_attempt *attempt);

/* True once the job has been removed, its lease lost, or the daemon must stop. Return NULL soon. */
bool qd_attempt_is_cancelled(const qd_attempt *attempt);

/* Runs a rewrite, whose input has been set, on the worker pool, and waits. False when it was
 * cancelled or ran short of memory for now. Otherwise see rewrite->problem; the report is ready in
 * qp_job_report. */
bool qd_attempt_rewrite(qd_attempt *attempt, qd_rewrite *rewrite, qd_error *error);

/* For anyone, on any thread but the loop's */

typedef struct qd_submission {
    const char *kind, *request_id;
    const char *key;  /* optional: an idempotency key, unique among the jobs of this kind */
    json_t *options;  /* as they were given; a repeated key must come with the same */
    json_t *settled;  /* optional: the job runs with these in their place */
    const char *name; /* optional */
    qd_inputs inputs; /* each is stored if it is there */
} qd_submission;

/* Returns once the job is durable, with `job` filled for the caller to clear. For a known key that
 * is the earlier job, or QD_ERR_IDEMPOTENCY_KEY_REUSED if its options or files were different. */
bool qd_queue_submit(qd_queue *queue, const qd_submission *submission, qd_job *job,
                     qd_error *error);

/* Whether the store answered when it was last asked. Does not block: fit for the loop too. */
bool qd_queue_is_ready(qd_queue *queue, qd_error *error);

/* Why no job can start or end at the moment, as a problem for the caller to own; or NULL. */
json_t *qd_queue_write_failure(qd_queue *queue);

/* For the loop's thread */

/* Starts the runners of `kinds`, which are copied. `listener` hears of every change to a job. */
qd_queue *qd_queue_start(const qd_config *config, qd_store *store, qd_pool *pool,
                         const qd_kind *kinds, size_t kind_count, qd_job_listener *listener,
                         void *user, qd_error *error);

/* Claims no more jobs. */
void qd_queue_drain(qd_queue *queue);
/* Cancels the attempts in progress; their jobs go back to the queue. */
void qd_queue_cancel(qd_queue *queue);
bool qd_queue_is_idle(qd_queue *queue);
/* The queue must be drained and idle. Takes NULL. */
void qd_queue_stop(qd_queue *queue);

#endif
