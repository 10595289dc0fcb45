#include "daemon/jobs/worker_pool.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/base/telemetry/metrics.h"

enum { MOST_WORKERS = 1023 }; /* libuv's own limit, less the thread held back */

enum {
    EXTRA_NICENESS = 10,  /* of workers, over the loop's thread */
    MOST_UNDELIVERED = 2, /* finished tasks for each worker that the loop has yet to take */
};

/* One of libuv's threads. */
typedef struct slot {
    uv_work_t work;
    qd_pool *pool;
    qd_task *task;
    bool is_taken; /* only for the loop's thread */
} slot;

struct qd_pool {
    uv_async_t wake_loop;
    uv_mutex_t lock; /* guards the lists and the counts */
    qd_tasks waiting, finished;
    size_t waiting_count, finished_count;
    size_t workers, running, running_requests;
    int niceness; /* of workers: the loop, which answers the probes, gets a processor first */
    atomic_int idle_workers;
    slot slots[];
};

typedef struct job_task {
    qd_task task;
    void (*work)(void *data);
    void *data;
    uv_sem_t finished;
} job_task;

static void work_on_job(void *data)
{
    job_task *job = data;
    job->work(job->data);
}

static void wake_runner(void *data)
{
    job_task *job = data;
    uv_sem_post(&job->finished);
}

static bool is_request(const qd_task *task)
{
    return task->work != work_on_job;
}

/* The caller of these two holds the lock. */
static qd_task *take_next(qd_pool *pool)
{
    qd_task *task = NULL;
    if (pool->running < pool->workers) {
        task = TAILQ_FIRST(&pool->waiting);
    } else if (pool->running_requests == 0) {
        TAILQ_FOREACH (task, &pool->waiting, link)
            if (is_request(task))
                break;
    }
    if (task) {
        TAILQ_REMOVE(&pool->waiting, task, link);
        pool->waiting_count--;
        pool->running++;
        pool->running_requests += is_request(task);
    }
    qd_metrics_set(QD_METRIC_REWRITES_WAITING, QD_NO_LABELS, (double)pool->waiting_count);
    qd_metrics_set(QD_METRIC_WORKERS_BUSY, QD_NO_LABELS, (double)pool->running);
    return task;
}

static qd_task *finish_and_take_next(qd_pool *pool, qd_task *done)
{
    pool->running--;
    pool->running_requests -= is_request(done);
    /* Workers pause when the loop falls behind: sending many replies in one turn delays probes. */
    qd_task *next =
        pool->finished_count < pool->workers * MOST_UNDELIVERED ? take_next(pool) : NULL;
    if (next) {
        TAILQ_INSERT_TAIL(&pool->finished, done, link);
        pool->finished_count++;
    }
    return next;
}

/* A worker takes its next task itself, since it would stand idle while the event loop is busy. The
 * `done` of its last task is left to finish_slot, so that nobody can see all tasks done, and stop
 * the pool, while a worker still uses it. */
static void run_slot(uv_work_t *work)
{
    slot *busy = work->data;
    qd_pool *pool = busy->pool;
    setpriority(PRIO_PROCESS, (id_t)gettid(), pool->niceness);
    atomic_fetch_sub(&pool->idle_workers, 1);
    for (qd_task *next = busy->task; next;) {
        busy->task = next;
        next->work(next->data);
        uv_mutex_lock(&pool->lock);
        next = finish_and_take_next(pool, next);
        uv_mutex_unlock(&pool->lock);
        if (next)
            uv_async_send(&pool->wake_loop);
    }
    atomic_fetch_add(&pool->idle_workers, 1);
}

static void deliver_finished(qd_pool *pool)
{
    for (;;) {
        uv_mutex_lock(&pool->lock);
        qd_task *task = TAILQ_FIRST(&pool->finished);
        if (task)
            TAILQ_REMOVE(&pool->finished, task, link);
        pool->finished_count -= task != NULL;
        uv_mutex_unlock(&pool->lock);
        if (!task)
            return;
        task->done(task->data);
    }
}

static void start_waiting(qd_pool *pool);

static void finish_slot(uv_work_t *work, int status)
{
    (void)status;
    slot *busy = work->data;
    qd_task *task = busy->task;
    busy->is_taken = false;
    start_waiting(busy->pool);
    deliver_finished(busy->pool);
    task->done(task->data);
}

static void start_waiting(qd_pool *pool)
{
    for (slot *each = pool->slots; each <= pool->slots + pool->workers; each++) {
        if (each->is_taken)
            continue;
        uv_mutex_lock(&pool->lock);
        qd_task *task = take_next(pool);
        uv_mutex_unlock(&pool->lock);
        if (!task)
            return;
        *each = (slot){ .work.data = each, .pool = pool, .task = task, .is_taken = true };
        uv_queue_work(pool->wake_loop.loop, &each->work, run_slot, finish_slot);
    }
}

static void on_wake(uv_async_t *handle)
{
    start_waiting(handle->data);
    deliver_finished(handle->data);
}

static void add_waiting(qd_pool *pool, qd_task *task)
{
    uv_mutex_lock(&pool->lock);
    TAILQ_INSERT_TAIL(&pool->waiting, task, link);
    pool->waiting_count++;
    uv_mutex_unlock(&pool->lock);
}

qd_pool *qd_pool_start(uv_loop_t *loop, size_t workers, qd_error *error)
{
    if (workers > MOST_WORKERS) {
        qd_fail(error, QD_ERR_INVALID_OPTION, "--workers can be %d at most", MOST_WORKERS);
        return NULL;
    }
    char size[16];
    snprintf(size, sizeof size, "%zu", workers + 1);
    qd_pool *pool = calloc(1, sizeof *pool + (workers + 1) * sizeof pool->slots[0]);
    if (!pool || setenv("UV_THREADPOOL_SIZE", size, 1) != 0) {
        free(pool);
        qd_fail_memory(error);
        return NULL;
    }
    pool->workers = workers;
    pool->niceness = getpriority(PRIO_PROCESS, 0) + EXTRA_NICENESS;
    atomic_init(&pool->idle_workers, (int)workers);
    TAILQ_INIT(&pool->waiting);
    TAILQ_INIT(&pool->finished);
    uv_mutex_init(&pool->lock);
    uv_async_init(loop, &pool->wake_loop, on_wake);
    pool->wake_loop.data = pool;
    qd_metrics_set(QD_METRIC_WORKERS, QD_NO_LABELS, (double)workers);
    return pool;
}

static void free_pool(uv_handle_t *handle)
{
    free(handle->data);
}

void qd_pool_stop(qd_pool *pool)
{
    if (pool)
        uv_close((uv_handle_t *)&pool->wake_loop, free_pool);
}

void qd_pool_run_request(qd_pool *pool, qd_task *task)
{
    add_waiting(pool, task);
    start_waiting(pool);
}

void qd_pool_run_job(qd_pool *pool, void (*work)(void *data), void *data)
{
    job_task job = { .work = work, .data = data };
    job.task = (qd_task){ .work = work_on_job, .done = wake_runner, .data = &job };
    uv_sem_init(&job.finished, 0);
    add_waiting(pool, &job.task);
    uv_async_send(&pool->wake_loop);
    uv_sem_wait(&job.finished);
    uv_sem_destroy(&job.finished);
}

atomic_int *qd_pool_idle_workers(qd_pool *pool)
{
    return &pool->idle_workers;
}
