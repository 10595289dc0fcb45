/* Spreads the tasks of one rewrite over the processors that other rewrites leave idle. */
#ifndef QD_BASE_THREADS_PARALLEL_H
#define QD_BASE_THREADS_PARALLEL_H

#include <stdatomic.h>

#include "lib/qp.h"

enum { QD_MOST_THREADS = 64 }; /* for one call, the caller's included */

/* A qp_parallel. `idle_workers` points to their count, an atomic_int. Each helper thread borrows
 * one, and gives it back when no task is left or another rewrite needs that worker. */
void qd_parallel(void *idle_workers, qp_task *task, void *argument, size_t count);

#endif
