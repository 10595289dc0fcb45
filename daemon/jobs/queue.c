/* The queue's threads: the runners, and one that renews their leases.
 *
 * Runners sleep until the store reports a change, or a second has passed. One of them then tries to
 * claim a job, and if it succeeds wakes the next. */
#include "daemon/jobs/queue.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"
#include "daemon/base/threads/thread.h"
#include "daemon/base/threads/ticker.h"
#include "daemon/jobs/attempt.h"
#include "daemon/jobs/state.h"

enum { LONGEST_TICK = 250, POLL_PERIOD = 1000, RENEWALS_PER_LEASE = 3 };

/* The caller of the next three holds the lock. */

static void wake_group(qd_runner_group *group)
{
    group->may_have_work = true;
    pthread_cond_signal(&group->changed);
}

static void wake_groups(qd_queue *queue)
{
    for (size_t i = 0; i < queue->group_count; i++)
        wake_group(&queue->groups[i]);
}

static void cancel_attempt(qd_attempt *attempt)
{
    atomic_store(&attempt->cancelled, true);
    if (attempt->rewriting)
        qd_rewrite_cancel(attempt->rewriting);
}

static double next_renewal(const qd_queue *queue)
{
    return qd_clock_steady() + (double)queue->config->lease / RENEWALS_PER_LEASE;
}

/* Runners. The lock is held, except around calls that block. */

static void run_claimed(qd_runner_group *group, qd_attempt *attempt)
{
    qd_queue *queue = group->queue;
    atomic_store(&attempt->cancelled, queue->cancelled);
    LIST_INSERT_HEAD(&queue->attempts, attempt, link);
    wake_group(group);
    pthread_mutex_unlock(&queue->lock);
    qd_attempt_run(attempt);
    pthread_mutex_lock(&queue->lock);
    LIST_REMOVE(attempt, link);
    qd_job_clear(&attempt->job);
    group->may_have_work = true;
}

static void claim_and_run(qd_runner_group *group)
{
    qd_queue *queue = group->queue;
    qd_attempt attempt = { .group = group, .renew_at = next_renewal(queue) };
    bool may_take_interrupted = !group->has_interrupted_job;
    group->has_interrupted_job = true;
    group->may_have_work = false;
    pthread_mutex_unlock(&queue->lock);
    qd_error error;
    bool claimed = QD_INVOKE(queue->store->records, claim, group->kind.name, may_take_interrupted,
                             queue->config->lease, &attempt.job, &error);
    if (claimed)
        qd_write_failure_clear(&queue->write_failure);
    else if (error.code != QD_ERR_NOT_FOUND)
        qd_write_failure_note(&queue->write_failure, &error);
    pthread_mutex_lock(&queue->lock);
    bool took_interrupted = claimed && attempt.job.interruptions > 0;
    if (may_take_interrupted)
        group->has_interrupted_job = took_interrupted;
    if (claimed)
        run_claimed(group, &attempt);
    if (took_interrupted)
        group->has_interrupted_job = false;
}

static void *run_runner(void *data)
{
    qd_runner_group *group = data;
    qd_queue *queue = group->queue;
    pthread_mutex_lock(&queue->lock);
    while (!queue->draining) {
        if (!group->may_have_work) {
            pthread_cond_wait(&group->changed, &queue->lock);
            continue;
        }
        queue->busy_runners++;
        claim_and_run(group);
        queue->busy_runners--;
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

/* Leases */

static qd_attempt *find_attempt(qd_queue *queue, const qd_job *claim)
{
    qd_attempt *attempt;
    LIST_FOREACH (attempt, &queue->attempts, link)
        if (attempt->job.attempts == claim->attempts && strcmp(attempt->job.id, claim->id) == 0)
            break;
    return attempt;
}

/* Progress reaches the store, and so every replica, with an early renewal of the lease. */
static void note_progress(qd_queue *queue)
{
    qd_attempt *attempt;
    LIST_FOREACH (attempt, &queue->attempts, link) {
        if (!attempt->rewriting)
            continue;
        qp_progress latest = qp_job_progress(attempt->rewriting->job);
        if (latest.fraction > attempt->progress.fraction) {
            attempt->progress = latest;
            attempt->renew_at = 0;
        }
    }
}

/* Copies the claim, since its attempt may end while it is being renewed. */
static bool take_due_claim(qd_queue *queue, double now, qd_job *claim)
{
    qd_attempt *attempt;
    LIST_FOREACH (attempt, &queue->attempts, link) {
        if (attempt->renew_at < now) {
            attempt->renew_at = next_renewal(queue);
            *claim = (qd_job){ .attempts = attempt->job.attempts,
                               .permille = (int64_t)(attempt->progress.fraction * 1000) };
            QD_COPY(claim->stage, attempt->progress.stage);
            QD_COPY(claim->id, attempt->job.id);
            return true;
        }
    }
    return false;
}

static void renew_leases(void *data)
{
    qd_queue *queue = data;
    double now = qd_clock_steady();
    pthread_mutex_lock(&queue->lock);
    note_progress(queue);
    for (qd_job claim; take_due_claim(queue, now, &claim);) {
        pthread_mutex_unlock(&queue->lock);
        qd_error error;
        bool lost =
            !QD_INVOKE(queue->store->records, renew, &claim, queue->config->lease, &error) &&
            error.code == QD_ERR_NOT_FOUND;
        pthread_mutex_lock(&queue->lock);
        qd_attempt *attempt = lost ? find_attempt(queue, &claim) : NULL;
        if (attempt)
            cancel_attempt(attempt);
    }
    if (now >= queue->next_poll_at) {
        wake_groups(queue); /* a pause, or another replica's lease, may have ended */
        queue->next_poll_at =
            now + fmin(POLL_PERIOD, (double)queue->config->lease / RENEWALS_PER_LEASE);
    }
    pthread_mutex_unlock(&queue->lock);
}

/* A change to a job that runs here may be its removal, which an early renewal finds out. */
static void on_change(void *data, const char *id)
{
    qd_queue *queue = data;
    pthread_mutex_lock(&queue->lock);
    qd_attempt *attempt;
    LIST_FOREACH (attempt, &queue->attempts, link) {
        if (!id || strcmp(attempt->job.id, id) == 0) {
            attempt->renew_at = 0;
            qd_ticker_poke(queue->renewer);
        }
    }
    wake_groups(queue);
    pthread_mutex_unlock(&queue->lock);
    qd_upkeep_recount(queue->upkeep);
    if (queue->listener)
        queue->listener(queue->user, id);
}

/* Starting and stopping */

static bool start_group(qd_runner_group *group, qd_error *error)
{
    group->runners = calloc(group->kind.runners, sizeof *group->runners);
    if (!group->runners)
        return qd_fail_memory(error);
    for (; group->started < group->kind.runners; group->started++)
        if (!qd_thread_start(&group->runners[group->started], "runner", run_runner, group, error))
            return false;
    return true;
}

static bool start_threads(qd_queue *queue, qd_error *error)
{
    uint64_t tick = 1 + queue->config->lease / RENEWALS_PER_LEASE / 2;
    queue->upkeep = qd_upkeep_start(queue->config, queue->store, error);
    if (queue->upkeep)
        queue->renewer = qd_ticker_start("leases", tick < LONGEST_TICK ? tick : LONGEST_TICK,
                                         renew_leases, queue, error);
    if (!queue->renewer)
        return false;
    QD_INVOKE(queue->store->records, listen, on_change, queue);

    /* No runner claims until all have started: after a failure, no loop would serve the pool. */
    bool started = true;
    pthread_mutex_lock(&queue->lock);
    for (size_t i = 0; started && i < queue->group_count; i++)
        started = start_group(&queue->groups[i], error);
    queue->draining = !started;
    pthread_mutex_unlock(&queue->lock);
    return started;
}

qd_queue *qd_queue_start(const qd_config *config, qd_store *store, qd_pool *pool,
                         const qd_kind *kinds, size_t kind_count, qd_job_listener *listener,
                         void *user, qd_error *error)
{
    qd_queue *queue = qd_allocate(sizeof *queue + kind_count * sizeof queue->groups[0], error);
    if (!queue)
        return NULL;
    *queue = (qd_queue){ config,
                         store,
                         pool,
                         listener,
                         user,
                         .write_failure.lock = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .group_count = kind_count };
    for (size_t i = 0; i < kind_count; i++)
        queue->groups[i] =
            (qd_runner_group){ kinds[i], queue, PTHREAD_COND_INITIALIZER, .may_have_work = true };
    if (start_threads(queue, error))
        return queue;
    qd_queue_stop(queue);
    return NULL;
}

void qd_queue_drain(qd_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->draining = true;
    for (size_t i = 0; i < queue->group_count; i++)
        pthread_cond_broadcast(&queue->groups[i].changed);
    pthread_mutex_unlock(&queue->lock);
}

void qd_queue_cancel(qd_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->cancelled = true;
    qd_attempt *attempt;
    LIST_FOREACH (attempt, &queue->attempts, link)
        cancel_attempt(attempt);
    pthread_mutex_unlock(&queue->lock);
}

bool qd_queue_is_idle(qd_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool idle = queue->busy_runners == 0;
    pthread_mutex_unlock(&queue->lock);
    return idle;
}

bool qd_queue_is_ready(qd_queue *queue, qd_error *error)
{
    return qd_upkeep_is_ready(queue->upkeep, error);
}

json_t *qd_queue_write_failure(qd_queue *queue)
{
    return qd_write_failure_describe(&queue->write_failure);
}

void qd_queue_stop(qd_queue *queue)
{
    if (!queue)
        return;
    QD_INVOKE(queue->store->records, listen, NULL, NULL);
    for (size_t i = 0; i < queue->group_count; i++) {
        qd_runner_group *group = &queue->groups[i];
        while (group->started > 0)
            pthread_join(group->runners[--group->started], NULL);
        free(group->runners);
    }
    qd_ticker_stop(queue->renewer);
    qd_upkeep_stop(queue->upkeep);
    free(queue);
}
