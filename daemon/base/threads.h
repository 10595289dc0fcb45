/* Ways to keep blocking work off the loop's thread. */
#ifndef QD_BASE_THREADS_H
#define QD_BASE_THREADS_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <uv.h>

#include "daemon/base/error.h"

bool qd_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data,
                     qd_error *error);

/* `work` runs on another thread, then `done` on the loop's. The task is its owner's to keep alive
 * until `done`, which may free it. */
typedef struct qd_task {
    void (*work)(void *data);
    void (*done)(void *data);
    void *data;
    TAILQ_ENTRY(qd_task) link;
} qd_task;

typedef TAILQ_HEAD(qd_tasks, qd_task) qd_tasks;

/* A crew: a pool of threads for blocking work, apart from the workers that rewrite. It takes tasks
 * in order. All of its calls belong to the loop's thread. */
typedef struct qd_crew qd_crew;

qd_crew *qd_crew_start(uv_loop_t *loop, const char *name, size_t size, qd_error *error);
void qd_crew_run(qd_crew *crew, qd_task *task);
/* For work whose end nobody waits for. It is dropped when memory runs out. */
void qd_crew_send(qd_crew *crew, void (*work)(void *data), void *data);
/* Finishes every task first. The loop must run once more to free the crew. Takes NULL. */
void qd_crew_stop(qd_crew *crew);

/* A ticker: a thread that calls `tick` at once, and again whenever `period` milliseconds have
 * passed since the last call returned, or it has been poked since that call began. */
typedef struct qd_ticker qd_ticker;

qd_ticker *qd_ticker_start(const char *name, uint64_t period, void (*tick)(void *data), void *data,
                           qd_error *error);
/* From any thread. */
void qd_ticker_poke(qd_ticker *ticker);
/* Waits for a call in progress. Takes NULL. */
void qd_ticker_stop(qd_ticker *ticker);

#endif
