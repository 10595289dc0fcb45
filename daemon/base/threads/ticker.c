#include "daemon/base/threads/ticker.h"

#include <stdlib.h>
#include <uv.h>

#include "daemon/base/threads/thread.h"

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
    qd_ticker *ticker = qd_allocate(sizeof *ticker, error);
    if (!ticker)
        return NULL;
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
