#include "daemon/base/threads/io_pool.h"

#include <stdlib.h>

struct qd_io_pool {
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

static void *run_tasks(void *data)
{
    qd_io_pool *pool = data;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping || !TAILQ_EMPTY(&pool->waiting)) {
        qd_task *task = take_first(&pool->waiting);
        if (!task) {
            pthread_cond_wait(&pool->changed, &pool->lock);
            continue;
        }
        pthread_mutex_unlock(&pool->lock);
        task->work(task->data);
        pthread_mutex_lock(&pool->lock);
        TAILQ_INSERT_TAIL(&pool->finished, task, link);
        uv_async_send(&pool->wake_loop);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static qd_task *take_locked(qd_io_pool *pool, qd_tasks *tasks)
{
    pthread_mutex_lock(&pool->lock);
    qd_task *task = take_first(tasks);
    pthread_mutex_unlock(&pool->lock);
    return task;
}

static void deliver_finished(uv_async_t *handle)
{
    qd_io_pool *pool = handle->data;
    for (qd_task *task; (task = take_locked(pool, &pool->finished));)
        task->done(task->data);
}

qd_io_pool *qd_io_pool_start(uv_loop_t *loop, const char *name, size_t size, qd_error *error)
{
    qd_io_pool *pool = qd_allocate(sizeof *pool + size * sizeof pool->threads[0], error);
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    TAILQ_INIT(&pool->waiting);
    TAILQ_INIT(&pool->finished);
    uv_async_init(loop, &pool->wake_loop, deliver_finished);
    pool->wake_loop.data = pool;
    for (; pool->size < size; pool->size++) {
        if (!qd_thread_start(&pool->threads[pool->size], name, run_tasks, pool, error)) {
            qd_io_pool_stop(pool);
            return NULL;
        }
    }
    return pool;
}

void qd_io_pool_run(qd_io_pool *pool, qd_task *task)
{
    pthread_mutex_lock(&pool->lock);
    TAILQ_INSERT_TAIL(&pool->waiting, task, link);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->changed);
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

void qd_io_pool_run_detached(qd_io_pool *pool, void (*work)(void *data), void *data)
{
    detached_task *sent = malloc(sizeof *sent);
    if (!sent)
        return;
    *sent = (detached_task){ { run_detached_task, free, .data = sent }, work, data };
    qd_io_pool_run(pool, &sent->task);
}

static void free_pool(uv_handle_t *handle)
{
    free(handle->data);
}

void qd_io_pool_stop(qd_io_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->size; i++)
        pthread_join(pool->threads[i], NULL);

    /* A task's `done` may have given the pool another. */
    deliver_finished(&pool->wake_loop);
    for (qd_task *task; (task = take_locked(pool, &pool->waiting));) {
        task->work(task->data);
        task->done(task->data);
    }
    uv_close((uv_handle_t *)&pool->wake_loop, free_pool);
}
