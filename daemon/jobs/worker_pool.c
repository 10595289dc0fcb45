#include "daemon/jobs/worker_pool.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/base/clock.h"
#include "daemon/base/telemetry/metrics.h"

enum { MOST_WORKERS = 1024 - QD_EXTRA_THREADS }; /* libuv has a limit of its own */

enum {
    EXTRA_NICENESS = 10,  /* of workers, over the loop's thread */
    MOST_UNDELIVERED = 2, /* finished tasks for each worker that the loop has yet to take */
};

enum {
    LONG_TASK = 100,  /* milliseconds */
    TRIAL_TIME = 20,  /* milliseconds of processor time */
    TRIAL_PERIOD = 5, /* milliseconds between two checks */
};

/* One of libuv's threads. */
typedef struct slot {
    uv_work_t work;
    qd_pool *pool;
    qd_task *task;
    bool is_taken;     /* only for the loop's thread */
    double busy_since; /* with its task; 0 while it has none */
} slot;

/* Its task stays in the list of those that wait. */
typedef struct trial {
    uv_work_t work;
    qd_task *task; /* NULL between trials */
    bool is_running, is_done;
    pthread_t thread;
    double began_at; /* by that thread's clock */
    void (*interrupt)(void *data);
    void *data;
} trial;

struct qd_pool {
    uv_async_t wake_loop;
    uv_timer_t trial_timer;
    uv_mutex_t lock; /* guards the lists, the counts, the trial and each `busy_since` */
    trial trial;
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

/* The caller of these holds the lock. */

static void remove_waiting(qd_pool *pool, qd_task *task)
{
    TAILQ_REMOVE(&pool->waiting, task, link);
    pool->waiting_count--;
}

static qd_task *take_next(qd_pool *pool, slot *taker)
{
    qd_task *task = NULL;
    bool has_worker = pool->running < pool->workers;
    if (has_worker || pool->running_requests == 0)
        TAILQ_FOREACH (task, &pool->waiting, link)
            if (task != pool->trial.task && (has_worker || is_request(task)))
                break;
    if (task) {
        remove_waiting(pool, task);
        taker->busy_since = qd_clock_steady();
        pool->running++;
        pool->running_requests += is_request(task);
    }
    qd_metrics_set(QD_METRIC_REWRITES_WAITING, QD_NO_LABELS, (double)pool->waiting_count);
    qd_metrics_set(QD_METRIC_WORKERS_BUSY, QD_NO_LABELS, (double)pool->running);
    return task;
}

static qd_task *finish_and_take_next(qd_pool *pool, slot *busy)
{
    qd_task *done = busy->task;
    busy->busy_since = 0;
    pool->running--;
    pool->running_requests -= is_request(done);
    /* Workers pause when the loop falls behind: sending many replies in one turn delays probes. */
    qd_task *next =
        pool->finished_count < pool->workers * MOST_UNDELIVERED ? take_next(pool, busy) : NULL;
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
        next = finish_and_take_next(pool, busy);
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

/* Trials */

static double processor_time(pthread_t thread)
{
    clockid_t clock;
    struct timespec used = { 0 };
    if (pthread_getcpuclockid(thread, &clock) == 0)
        clock_gettime(clock, &used);
    return (double)used.tv_sec * 1e3 + (double)used.tv_nsec / 1e6;
}

static void run_trial(uv_work_t *work)
{
    qd_pool *pool = work->data;
    setpriority(PRIO_PROCESS, (id_t)gettid(), pool->niceness);
    uv_mutex_lock(&pool->lock);
    pool->trial.thread = pthread_self();
    pool->trial.began_at = processor_time(pthread_self());
    pool->trial.is_running = true;
    uv_mutex_unlock(&pool->lock);
    pool->trial.task->work(pool->trial.task->data);
    uv_mutex_lock(&pool->lock);
    pool->trial.is_running = false;
    uv_mutex_unlock(&pool->lock);
}

static void finish_trial(uv_work_t *work, int status)
{
    (void)status;
    qd_pool *pool = work->data;
    uv_mutex_lock(&pool->lock);
    qd_task *done = pool->trial.is_done ? pool->trial.task : NULL;
    if (done)
        remove_waiting(pool, done);
    pool->trial.task = NULL;
    uv_mutex_unlock(&pool->lock);
    start_waiting(pool);
    if (done)
        done->done(done->data);
}

/* Where the tasks are short the queue moves, and trials would only take a processor from them. The
 * caller holds the lock. */
static bool are_most_tasks_long(const qd_pool *pool)
{
    double now = qd_clock_steady();
    size_t count = 0;
    for (const slot *each = pool->slots; each <= pool->slots + pool->workers; each++)
        count += each->busy_since > 0 && now - each->busy_since >= LONG_TASK;
    return 2 * count > pool->running;
}

static void check_trials(uv_timer_t *timer)
{
    qd_pool *pool = timer->data;
    trial *t = &pool->trial;
    uv_mutex_lock(&pool->lock);
    qd_task *untried;
    TAILQ_FOREACH (untried, &pool->waiting, link)
        if (is_request(untried) && !untried->was_tried)
            break;
    if (t->interrupt && processor_time(t->thread) - t->began_at >= TRIAL_TIME)
        t->interrupt(t->data);
    if (!t->task && untried && are_most_tasks_long(pool)) {
        untried->was_tried = true;
        *t = (trial){ .work.data = pool, .task = untried, .is_done = true };
        uv_queue_work(timer->loop, &t->work, run_trial, finish_trial);
    }
    if (t->task || untried)
        uv_timer_start(timer, check_trials, TRIAL_PERIOD, 0);
    uv_mutex_unlock(&pool->lock);
}

bool qd_pool_is_trial(qd_pool *pool)
{
    uv_mutex_lock(&pool->lock);
    bool is_trial = pool->trial.is_running && pthread_equal(pool->trial.thread, pthread_self());
    uv_mutex_unlock(&pool->lock);
    return is_trial;
}

void qd_pool_set_interrupt(qd_pool *pool, void (*interrupt)(void *data), void *data)
{
    uv_mutex_lock(&pool->lock);
    pool->trial.interrupt = interrupt;
    pool->trial.data = data;
    uv_mutex_unlock(&pool->lock);
}

void qd_pool_run_again(qd_pool *pool)
{
    uv_mutex_lock(&pool->lock);
    pool->trial.is_done = false;
    uv_mutex_unlock(&pool->lock);
}

/* Starting and stopping */

static void start_waiting(qd_pool *pool)
{
    for (slot *each = pool->slots; each <= pool->slots + pool->workers; each++) {
        if (each->is_taken)
            continue;
        uv_mutex_lock(&pool->lock);
        qd_task *task = take_next(pool, each);
        uv_mutex_unlock(&pool->lock);
        if (!task)
            break;
        each->work.data = each;
        each->pool = pool;
        each->task = task;
        each->is_taken = true;
        uv_queue_work(pool->wake_loop.loop, &each->work, run_slot, finish_slot);
    }
    check_trials(&pool->trial_timer);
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
    snprintf(size, sizeof size, "%zu", workers + QD_EXTRA_THREADS);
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
    uv_timer_init(loop, &pool->trial_timer);
    pool->wake_loop.data = pool->trial_timer.data = pool;
    qd_metrics_set(QD_METRIC_WORKERS, QD_NO_LABELS, (double)workers);
    return pool;
}

static void free_pool(uv_handle_t *handle)
{
    free(handle->data);
}

static void close_timer(uv_handle_t *handle)
{
    qd_pool *pool = handle->data;
    uv_close((uv_handle_t *)&pool->trial_timer, free_pool);
}

void qd_pool_stop(qd_pool *pool)
{
    if (pool)
        uv_close((uv_handle_t *)&pool->wake_loop, close_timer);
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
