/* A pool of threads for tasks that wait for the disk or the network. libuv's own pool is kept for
 * rewrites, so that I/O never queues behind one. Tasks start in the order in which they came. Every
 * call belongs to the loop's thread. */
#ifndef QD_BASE_THREADS_IO_POOL_H
#define QD_BASE_THREADS_IO_POOL_H

#include <uv.h>

#include "daemon/base/threads/thread.h"

typedef struct qd_io_pool qd_io_pool;

qd_io_pool *qd_io_pool_start(uv_loop_t *loop, const char *name, size_t size, qd_error *error);
void qd_io_pool_run(qd_io_pool *pool, qd_task *task);
/* For work whose end nobody waits for. It is dropped when memory runs out. */
void qd_io_pool_run_detached(qd_io_pool *pool, void (*work)(void *data), void *data);
/* Finishes every task first. The loop must run once more to free the pool. Takes NULL. */
void qd_io_pool_stop(qd_io_pool *pool);

#endif
