#include "daemon/store/postgres/connection_pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "daemon/base/clock.h"
#include "daemon/base/threads/ticker.h"
#include "daemon/store/backend.h"
#include "daemon/store/postgres/connection.h"

enum { POOL_SIZE = 8, RECONNECT_MILLISECONDS = 500, STOP_MILLISECONDS = 100 };

struct qd_postgres_pool {
    qd_postgres_pool_setup setup;

    pthread_mutex_t lock;
    pthread_cond_t returned;
    PGconn *idle[POOL_SIZE];
    size_t idle_count, lent_count;

    qd_ticker *relay;
    PGconn *listening; /* the relay's own */
    atomic_bool closing;
    qd_announcer announcer;
};

/* Takes a place in the pool, and with it an idle connection if there is one. */
static bool borrow(qd_postgres_pool *pool, PGconn **connection, qd_error *error)
{
    double deadline = qd_clock_steady() + QD_POSTGRES_SECONDS * 1000;
    pthread_mutex_lock(&pool->lock);
    for (double left; pool->lent_count == POOL_SIZE && (left = deadline - qd_clock_steady()) > 0;)
        uv_cond_timedwait(&pool->returned, &pool->lock, (uint64_t)(left * 1e6));
    bool lent = pool->lent_count < POOL_SIZE;
    pool->lent_count += lent;
    *connection = pool->idle_count ? pool->idle[--pool->idle_count] : NULL;
    pthread_mutex_unlock(&pool->lock);
    return lent ||
           qd_fail(error, QD_ERR_UNAVAILABLE,
                   "every connection to PostgreSQL has been busy for %d s", QD_POSTGRES_SECONDS);
}

static void give_back(qd_postgres_pool *pool, PGconn *connection)
{
    pthread_mutex_lock(&pool->lock);
    pool->lent_count--;
    if (connection)
        pool->idle[pool->idle_count++] = connection;
    pthread_cond_signal(&pool->returned);
    pthread_mutex_unlock(&pool->lock);
}

PGresult *qd_postgres_pool_run(qd_postgres_pool *pool, const char *statement,
                               const char *const *parameters, qd_error *error)
{
    PGconn *connection;
    if (!borrow(pool, &connection, error))
        return NULL;
    /* An idle connection has input only when the server has closed it, or is about to. */
    if (!connection || qd_postgres_has_input(connection, 0)) {
        PQfinish(connection);
        connection = qd_postgres_connect(pool->setup.url, pool->setup.prepare, error);
    }
    PGresult *result =
        connection ? qd_postgres_run(connection, statement, parameters, error) : NULL;
    if (!result)
        PQfinish(connection);
    give_back(pool, result ? connection : NULL);
    return result;
}

void qd_postgres_pool_listen(qd_postgres_pool *pool, qd_job_listener *listener, void *user)
{
    qd_announcer_set(&pool->announcer, listener, user);
}

static bool start_listening(qd_postgres_pool *pool, qd_error *error)
{
    pool->listening = qd_postgres_connect(pool->setup.url, pool->setup.listen, error);
    return pool->listening != NULL;
}

/* Passes notifications on for as long as one connection lasts. */
static void relay(void *data)
{
    qd_postgres_pool *pool = data;
    qd_error ignored; /* the pool's callers meet the same fault, and report it */
    if (!pool->listening && start_listening(pool, &ignored))
        qd_announce(&pool->announcer, NULL);
    while (pool->listening && !pool->closing && PQconsumeInput(pool->listening)) {
        for (PGnotify *note; (note = PQnotifies(pool->listening)); PQfreemem(note))
            qd_announce(&pool->announcer, note->extra);
        qd_postgres_has_input(pool->listening, STOP_MILLISECONDS);
    }
    PQfinish(pool->listening);
    pool->listening = NULL;
}

static bool connect_first(qd_postgres_pool *pool, qd_error *error)
{
    PGresult *result = qd_postgres_pool_run(pool, "SELECT", NULL, error);
    bool connected = result != NULL;
    PQclear(result);
    return connected && start_listening(pool, error);
}

qd_postgres_pool *qd_postgres_pool_open(const qd_postgres_pool_setup *setup, qd_error *error)
{
    if (!qd_postgres_check_url(setup->url, error))
        return NULL;
    qd_postgres_pool *pool = qd_allocate(sizeof *pool, error);
    if (!pool)
        return NULL;
    *pool = (qd_postgres_pool){ .setup = *setup,
                                .lock = PTHREAD_MUTEX_INITIALIZER,

                                .announcer.lock = PTHREAD_MUTEX_INITIALIZER };
    uv_cond_init(&pool->returned); /* for timeouts by the steady clock */
    if (qd_postgres_is_down(setup->url) || connect_first(pool, error))
        pool->relay = qd_ticker_start("listen", RECONNECT_MILLISECONDS, relay, pool, error);
    if (pool->relay)
        return pool;
    qd_postgres_pool_close(pool);
    return NULL;
}

void qd_postgres_pool_close(qd_postgres_pool *pool)
{
    pool->closing = true;
    qd_ticker_stop(pool->relay);
    PQfinish(pool->listening);
    for (size_t i = 0; i < pool->idle_count; i++)
        PQfinish(pool->idle[i]);
    free(pool);
}
