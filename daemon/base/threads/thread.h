/* Starting a thread, and the unit of work that the loop hands to one. */
#ifndef QD_BASE_THREADS_THREAD_H
#define QD_BASE_THREADS_THREAD_H

#include <pthread.h>
#include <sys/queue.h>

#include "daemon/base/error.h"

/* `name`, of up to 15 characters, shows in top and in a debugger. */
bool qd_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data,
                     qd_error *error);

/* `work` runs on another thread, then `done` on the loop's. The owner keeps the task alive until
 * `done`, which may free it. */
typedef struct qd_task {
    void (*work)(void *data);
    void (*done)(void *data);
    void *data;
    TAILQ_ENTRY(qd_task) link;
    bool was_tried; /* see daemon/jobs/worker_pool.h */
} qd_task;

typedef TAILQ_HEAD(qd_tasks, qd_task) qd_tasks;

#endif
