#include "daemon/jobs/upkeep.h"

#include <pthread.h>
#include <stdlib.h>
#include <uv.h>

#include "daemon/base/clock.h"
#include "daemon/base/telemetry/log.h"
#include "daemon/base/telemetry/metrics.h"
#include "daemon/base/threads/ticker.h"

enum {
    PERIOD = 1000,
    RECOUNT_PAUSE = 20, /* so that a burst of changes causes few counts */
    /* A sweep reads the record of every file, so the gap between sweeps doubles after each one. */
    FIRST_SWEEP_GAP = 3000,
    LONGEST_SWEEP_GAP = 3600000,
    /* A file younger than this is never taken for an orphan: */
    CLOCK_SLACK = 2000,      /* file systems round a file's time down */
    REPLICA_SLACK = 3600000, /* we do not know what other replicas are writing */
};

struct qd_upkeep {
    const qd_config *config;
    qd_store *store;
    qd_ticker *monitor, *cleaner;
    atomic_bool stopping;
    double check_files_at;      /* only for the monitor's thread */
    qd_error files_health;      /* only for the monitor's thread */
    double sweep_at, sweep_gap; /* only for the cleaner's thread */

    pthread_mutex_t lock;
    qd_error health;
    TAILQ_HEAD(, qd_writer) writers; /* oldest first */
};

static void set_health(qd_upkeep *upkeep, const qd_error *health)
{
    pthread_mutex_lock(&upkeep->lock);
    bool was_ready = upkeep->health.code == QD_OK;
    upkeep->health = *health;
    pthread_mutex_unlock(&upkeep->lock);
    if (was_ready && health->code != QD_OK)
        QD_LOG(QD_ERROR, "store_down", QD_TEXT("detail", health->detail));
    else if (!was_ready && health->code == QD_OK)
        QD_LOG(QD_NOTICE, "store_up", QD_TEXT("detail", "the store answers again"));
}

static void ask_store(qd_upkeep *upkeep)
{
    if (qd_clock_steady() >= upkeep->check_files_at) {
        if (QD_INVOKE(upkeep->store->files, check, &upkeep->files_health))
            upkeep->files_health.code = QD_OK;
        upkeep->check_files_at = qd_clock_steady() + PERIOD;
    }
    uint64_t queued;
    uint64_t running;
    qd_error error;
    bool counted = QD_INVOKE(upkeep->store->records, count, &queued, &running, &error);
    if (counted) {
        qd_metrics_set(QD_METRIC_JOBS_QUEUED, QD_NO_LABELS, (double)queued);
        qd_metrics_set(QD_METRIC_JOBS_RUNNING, QD_NO_LABELS, (double)running);
    }
    set_health(upkeep, counted ? &upkeep->files_health : &error);
}

static void recount(void *upkeep)
{
    uv_sleep(RECOUNT_PAUSE);
    ask_store(upkeep);
}

void qd_upkeep_recount(qd_upkeep *upkeep)
{
    qd_ticker_poke(upkeep->monitor);
}

bool qd_upkeep_is_ready(qd_upkeep *upkeep, qd_error *error)
{
    pthread_mutex_lock(&upkeep->lock);
    bool ready = upkeep->health.code == QD_OK ||
                 qd_fail(error, QD_ERR_UNAVAILABLE, "%s", upkeep->health.detail);
    pthread_mutex_unlock(&upkeep->lock);
    return ready;
}

void qd_upkeep_begin_writing(qd_upkeep *upkeep, qd_writer *writer)
{
    pthread_mutex_lock(&upkeep->lock);
    writer->since = qd_clock_now();
    TAILQ_INSERT_TAIL(&upkeep->writers, writer, link);
    pthread_mutex_unlock(&upkeep->lock);
}

void qd_upkeep_end_writing(qd_upkeep *upkeep, qd_writer *writer)
{
    pthread_mutex_lock(&upkeep->lock);
    TAILQ_REMOVE(&upkeep->writers, writer, link);
    pthread_mutex_unlock(&upkeep->lock);
}

static bool sweep_if_due(qd_upkeep *upkeep, qd_error *error)
{
    if (qd_clock_steady() < upkeep->sweep_at)
        return true;
    pthread_mutex_lock(&upkeep->lock);
    const qd_writer *oldest = TAILQ_FIRST(&upkeep->writers);
    int64_t settled = qd_clock_now(); /* which may have been set back since a writer began */
    if (oldest && oldest->since < settled)
        settled = oldest->since;
    pthread_mutex_unlock(&upkeep->lock);
    settled -= upkeep->store->shared ? REPLICA_SLACK : CLOCK_SLACK;
    bool swept = qd_store_sweep(upkeep->store, settled, &upkeep->stopping, error);

    double kept = (double)upkeep->config->keep_jobs;
    upkeep->sweep_at = qd_clock_steady() + (upkeep->sweep_gap < kept ? upkeep->sweep_gap : kept);
    if (2 * upkeep->sweep_gap <= LONGEST_SWEEP_GAP)
        upkeep->sweep_gap *= 2;
    return swept;
}

static void log_cleaning_failure(qd_upkeep *upkeep, const qd_error *error)
{
    if (!atomic_load(&upkeep->stopping))
        QD_LOG(QD_WARNING, "cleaning_failed", QD_TEXT("detail", error->detail));
}

static void clean(void *data)
{
    qd_upkeep *upkeep = data;
    qd_error error;
    if (!qd_upkeep_is_ready(upkeep, &error))
        return;
    if (!QD_INVOKE(upkeep->store->records, expire, upkeep->config->keep_jobs, &error))
        log_cleaning_failure(upkeep, &error);
    if (!sweep_if_due(upkeep, &error))
        log_cleaning_failure(upkeep, &error);
}

qd_upkeep *qd_upkeep_start(const qd_config *config, qd_store *store, qd_error *error)
{
    qd_upkeep *upkeep = qd_allocate(sizeof *upkeep, error);
    if (!upkeep)
        return NULL;
    *upkeep = (qd_upkeep){ config, store, .sweep_gap = FIRST_SWEEP_GAP,
                           .lock = PTHREAD_MUTEX_INITIALIZER };
    TAILQ_INIT(&upkeep->writers);
    ask_store(upkeep);
    upkeep->monitor = qd_ticker_start("monitor", PERIOD, recount, upkeep, error);
    if (upkeep->monitor)
        upkeep->cleaner = qd_ticker_start("cleaner", PERIOD, clean, upkeep, error);
    if (upkeep->cleaner)
        return upkeep;
    qd_upkeep_stop(upkeep);
    return NULL;
}

void qd_upkeep_stop(qd_upkeep *upkeep)
{
    if (!upkeep)
        return;
    atomic_store(&upkeep->stopping, true);
    qd_ticker_stop(upkeep->cleaner);
    qd_ticker_stop(upkeep->monitor);
    free(upkeep);
}
