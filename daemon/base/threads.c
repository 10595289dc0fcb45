#include "daemon/base/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

bool qd_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data,
                     qd_error *error)
{
    errno = pthread_create(thread, NULL, run, data);
    if (errno != 0)
        return qd_fail_system(error, "cannot start the %s thread", name);
    pthread_setname_np(*thread, name);
    return true;
}

/* Crews */

struct qd_crew {
    uv_async_t wake_loop;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    qd_tasks waiting, finished;
    bool stopping;
    size_t size;
    pthread_t threads[];
};

static qd_task *take_first(qd_tasks *tasks)
{
    qd_task *task = TAILQ_FIRST(tasks);
    if (task)
        TAILQ_REMOVE(tasks, task, link);
    return task;
}

static void *run_crew_thread(void *data)
{
    qd_crew *crew = data;
    pthread_mutex_lock(&crew->lock);
    while (!crew->stopping || !TAILQ_EMPTY(&crew->waiting)) {
        qd_task *task = take_first(&crew->waiting);
        if (!task) {
            pthread_cond_wait(&crew->changed, &crew->lock);
            continue;
        }
        pthread_mutex_unlock(&crew->lock);
        task->work(task->data);
        pthread_mutex_lock(&crew->lock);
        TAILQ_INSERT_TAIL(&crew->finished, task, link);
        uv_async_send(&crew->wake_loop);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static qd_task *take_locked(qd_crew *crew, qd_tasks *tasks)
{
    pthread_mutex_lock(&crew->lock);
    qd_task *task = take_first(tasks);
    pthread_mutex_unlock(&crew->lock);
    return task;
}

static void deliver_finished(uv_async_t *handle)
{
    qd_crew *crew = handle->data;
    for (qd_task *task; (task = take_locked(crew, &crew->finished));)
        task->done(task->data);
}

qd_crew *qd_crew_start(uv_loop_t *loop, const char *name, size_t size, qd_error *error)
{
    qd_crew *crew = calloc(1, sizeof *crew + size * sizeof crew->threads[0]);
    if (!crew) {
        qd_fail_memory(error);
        return NULL;
    }
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->changed, NULL);
    TAILQ_INIT(&crew->waiting);
    TAILQ_INIT(&crew->finished);
    uv_async_init(loop, &crew->wake_loop, deliver_finished);
    crew->wake_loop.data = crew;
    for (; crew->size < size; crew->size++) {
        if (!qd_thread_start(&crew->threads[crew->size], name, run_crew_thread, crew, error)) {
            qd_crew_stop(crew);
            return NULL;
        }
    }
    return crew;
}

void qd_crew_run(qd_crew *crew, qd_task *task)
{
    pthread_mutex_lock(&crew->lock);
    TAILQ_INSERT_TAIL(&crew->waiting, task, link);
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_signal(&crew->changed);
}

typedef struct detached_task {
    qd_task task;
    void (*work)(void *data);
    void *data;
} detached_task;

static void run_detached_task(void *data)
{
    detached_task *sent = data;
    sent->work(sent->data);
}

void qd_crew_send(qd_crew *crew, void (*work)(void *data), void *data)
{
    detached_task *sent = malloc(sizeof *sent);
    if (!sent)
        return;
    *sent = (detached_task){ { run_detached_task, free, .data = sent }, work, data };
    qd_crew_run(crew, &sent->task);
}

static void free_crew(uv_handle_t *handle)
{
    free(handle->data);
}

void qd_crew_stop(qd_crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->size; i++)
        pthread_join(crew->threads[i], NULL);

    /* A task's `done` may have given the crew another. */
    deliver_finished(&crew->wake_loop);
    for (qd_task *task; (task = take_locked(crew, &crew->waiting));) {
        task->work(task->data);
        task->done(task->data);
    }
    uv_close((uv_handle_t *)&crew->wake_loop, free_crew);
}

/* Tickers */

struct qd_ticker {
    pthread_t thread;
    uv_mutex_t lock;
    uv_cond_t changed;
    bool poked, stopping;
    uint64_t period;
    void (*tick)(void *data);
    void *data;
};

static void *run_ticker(void *data)
{
    qd_ticker *ticker = data;
    uv_mutex_lock(&ticker->lock);
    while (!ticker->stopping) {
        ticker->poked = false;
        uv_mutex_unlock(&ticker->lock);
        ticker->tick(ticker->data);
        uv_mutex_lock(&ticker->lock);
        if (!ticker->poked && !ticker->stopping)
            uv_cond_timedwait(&ticker->changed, &ticker->lock, ticker->period * 1000000);
    }
    uv_mutex_unlock(&ticker->lock);
    return NULL;
}

qd_ticker *qd_ticker_start(const char *name, uint64_t period, void (*tick)(void *data), void *data,
                           qd_error *error)
{
    qd_ticker *ticker = malloc(sizeof *ticker);
    if (!ticker) {
        qd_fail_memory(error);
        return NULL;
    }
    *ticker = (qd_ticker){ .period = period, .tick = tick, .data = data };
    uv_mutex_init(&ticker->lock);
    uv_cond_init(&ticker->changed);
    if (qd_thread_start(&ticker->thread, name, run_ticker, ticker, error))
        return ticker;
    free(ticker);
    return NULL;
}

static void raise_flag(qd_ticker *ticker, bool *flag)
{
    uv_mutex_lock(&ticker->lock);
    *flag = true;
    uv_cond_signal(&ticker->changed);
    uv_mutex_unlock(&ticker->lock);
}

void qd_ticker_poke(qd_ticker *ticker)
{
    raise_flag(ticker, &ticker->poked);
}

void qd_ticker_stop(qd_ticker *ticker)
{
    if (!ticker)
        return;
    raise_flag(ticker, &ticker->stopping);
    pthread_join(ticker->thread, NULL);
    uv_cond_destroy(&ticker->changed);
    uv_mutex_destroy(&ticker->lock);
    free(ticker);
}
