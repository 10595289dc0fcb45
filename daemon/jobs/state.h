/* The state of the queue and of an attempt, which is private to this folder. */
#ifndef QD_JOBS_STATE_H
#define QD_JOBS_STATE_H

#include <stdatomic.h>

#include "daemon/base/threads/ticker.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/upkeep.h"
#include "daemon/jobs/write_failure.h"

/* The threads that run the jobs of one kind. */
typedef struct qd_runner_group {
    qd_kind kind;
    qd_queue *queue;
    pthread_cond_t changed;
    bool may_have_work;
    /* Jobs that a crash interrupted run one at a time, so that one which crashes the daemon again
     * uses up only its own attempts. Set while a runner has such a job, or is claiming one. */
    bool has_interrupted_job;
    size_t started;
    pthread_t *runners;
} qd_runner_group;

struct qd_attempt {
    const qd_runner_group *group;
    qd_job job;
    atomic_bool cancelled;

    /* Under the queue's lock */
    LIST_ENTRY(qd_attempt) link;
    double renew_at;
    qd_rewrite *rewriting;
    qp_progress progress; /* as the latest renewal of the lease stores it */
};

struct qd_queue {
    const qd_config *config;
    qd_store *store;
    qd_pool *pool;
    qd_job_listener *listener;
    void *user;
    qd_upkeep *upkeep;
    qd_ticker *renewer;
    qd_write_failure write_failure;

    pthread_mutex_t lock; /* guards the rest, and the groups */
    bool draining, cancelled;
    size_t busy_runners;
    double next_poll_at; /* when the runners look for work even if nothing has changed */
    LIST_HEAD(, qd_attempt) attempts;
    size_t group_count;
    qd_runner_group groups[];
};

#endif
