/* Spreads the tasks of one rewrite over the processors that other rewrites leave idle. */
#ifndef QD_BASE_THREADS_PARALLEL_H
#define QD_BASE_THREADS_PARALLEL_H

#include <stdatomic.h>

#include "lib/qp.h"

enum { QD_MOST_THREADS = 64 }; /* for one call, the caller's included */

/* A qp_parallel. `spare` is an atomic_int that counts the idle workers. Each helper thread takes
 * one from it, and gives it back when no task is left or a rewrite of its own needs the worker. */
void qd_parallel(void *spare, qp_task *task, void *argument, size_t count);

#endif
