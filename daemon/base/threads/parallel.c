/* A task takes a millisecond or more and a new thread some tens of microseconds, so helpers are
 * made on the spot and nothing outlives a call. */
#include "daemon/base/threads/parallel.h"

#include <pthread.h>

typedef struct batch {
    atomic_int *idle_workers;
    qp_task *task;
    void *argument;
    size_t count;
    atomic_size_t next;
} batch;

static bool run_next_task(batch *shared)
{
    size_t index = atomic_fetch_add(&shared->next, 1);
    if (index < shared->count)
        shared->task(shared->argument, index);
    return index < shared->count;
}

/* The count falls below zero when a rewrite starts on a worker that has been borrowed. */
static void *help(void *data)
{
    batch *shared = data;
    while (atomic_load(shared->idle_workers) >= 0 && run_next_task(shared))
        continue;
    atomic_fetch_add(shared->idle_workers, 1);
    return NULL;
}

static bool start_helper(batch *shared, pthread_t *helper)
{
    int idle = atomic_load(shared->idle_workers);
    while (idle > 0 && !atomic_compare_exchange_weak(shared->idle_workers, &idle, idle - 1))
        continue;
    if (idle <= 0)
        return false;
    bool started = pthread_create(helper, NULL, help, shared) == 0;
    if (!started)
        atomic_fetch_add(shared->idle_workers, 1);
    return started;
}

void qd_parallel(void *idle_workers, qp_task *task, void *argument, size_t count)
{
    batch shared = { idle_workers, task, argument, count, 0 };
    pthread_t helpers[QD_MOST_THREADS - 1];
    size_t started = 0;
    /* Before each task of its own, the caller looks for workers that have become idle. */
    do {
        for (size_t next = atomic_load(&shared.next) + 1;
             next < count && started < QD_MOST_THREADS - 1 &&
             start_helper(&shared, &helpers[started]);
             next++)
            started++;
    } while (run_next_task(&shared));
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
