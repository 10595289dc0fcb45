/* What queue.c (runners and leases), attempt.c and submit.c share. */
#ifndef QD_JOBS_INTERNAL_H
#define QD_JOBS_INTERNAL_H

#include "daemon/jobs/obstacle.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/upkeep.h"

/* The runners of one kind. */
typedef struct qd_lane {
    qd_kind kind;
    qd_queue *queue;
    pthread_cond_t changed;
    bool may_have_work;
    /* Jobs that a crash interrupted run one at a time, so only the guilty one uses up its tries. */
    bool has_suspect;
    size_t started;
    pthread_t *runners;
} qd_lane;

struct qd_attempt {
    const qd_lane *lane;
    qd_job job;
    atomic_bool cancelled;

    /* Under the queue's lock */
    LIST_ENTRY(qd_attempt) link;
    double renew_at;
    qd_rewrite *rewriting;
    qp_progress progress; /* as it was last stored */
};

struct qd_queue {
    const qd_config *config;
    qd_store *store;
    qd_pool *pool;
    qd_listener *listener;
    void *user;
    qd_upkeep *upkeep;
    qd_ticker *renewer;
    qd_obstacle obstacle;

    pthread_mutex_t lock; /* guards the rest, and the lanes */
    bool draining, cancelled;
    size_t busy;
    double look_at; /* when the runners next look for work unprompted */
    LIST_HEAD(, qd_attempt) attempts;
    size_t lane_count;
    qd_lane lanes[];
};

/* Runs a claimed job and records how it went. */
void qd_attempt_run(qd_attempt *attempt);

#endif
