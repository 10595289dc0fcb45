/* The worker pool: libuv's threads, which do nothing but rewrite.
 *
 * Up to `workers` tasks run at once, in order of arrival. One thread more is held back for
 * requests: while jobs fill every worker, a request still starts at once.
 *
 * Nothing tells beforehand whether a request is quick. So while most running tasks are long, one
 * further thread gives each waiting request a trial of some milliseconds of processor time. A quick
 * one ends there. Any other is interrupted, and keeps its place in the queue. */
#ifndef QD_JOBS_WORKER_POOL_H
#define QD_JOBS_WORKER_POOL_H

#include <stdatomic.h>
#include <uv.h>

#include "daemon/base/threads/thread.h"

enum { QD_EXTRA_THREADS = 2 }; /* the one held back, and the one for trials */

typedef struct qd_pool qd_pool;

/* Must come before any other use of libuv's threads, and before other threads exist. */
qd_pool *qd_pool_start(uv_loop_t *loop, size_t workers, qd_error *error);
/* The pool must be idle. It is freed as the loop runs to its end. Takes NULL. */
void qd_pool_stop(qd_pool *pool);

/* From the loop's thread. */
void qd_pool_run_request(qd_pool *pool, qd_task *task);

/* For a request's `work`. On trial it must not wait for anything, and may make the next two calls.
 */
bool qd_pool_is_trial(qd_pool *pool);
/* The loop calls `interrupt` once the time is up, and no more after it has been set to NULL. */
void qd_pool_set_interrupt(qd_pool *pool, void (*interrupt)(void *data), void *data);
/* When `work` returns, the request goes on waiting for its turn, and is not done. */
void qd_pool_run_again(qd_pool *pool);

/* From any other thread; returns when `work` has. */
void qd_pool_run_job(qd_pool *pool, void (*work)(void *data), void *data);

/* The count of idle workers, for qd_parallel. */
atomic_int *qd_pool_idle_workers(qd_pool *pool);

#endif
