/* The worker pool: libuv's threads, which do nothing but rewrite.
 *
 * Up to `workers` tasks run at once, in order of arrival. One thread more is held back for
 * requests: while jobs fill every worker, a request still starts at once. */
#ifndef QD_JOBS_WORKER_POOL_H
#define QD_JOBS_WORKER_POOL_H

#include <stdatomic.h>
#include <uv.h>

#include "daemon/base/threads/thread.h"

typedef struct qd_pool qd_pool;

/* Must come before any other use of libuv's threads, and before other threads exist. */
qd_pool *qd_pool_start(uv_loop_t *loop, size_t workers, qd_error *error);
/* The pool must be idle. The loop must run once more to free it. Takes NULL. */
void qd_pool_stop(qd_pool *pool);

/* From the loop's thread. */
void qd_pool_run_request(qd_pool *pool, qd_task *task);

/* From any other thread; returns when `work` has. */
void qd_pool_run_job(qd_pool *pool, void (*work)(void *data), void *data);

/* The count of idle workers, for qd_parallel. */
atomic_int *qd_pool_idle_workers(qd_pool *pool);

#endif
