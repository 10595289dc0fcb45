/* The half of a store that keeps job records: SQLite, or PostgreSQL.
 *
 * Every call blocks, may come from any thread at any time, and is atomic. A write that returns true
 * survives a loss of power. A store that cannot be reached fails with QD_ERR_UNAVAILABLE in bounded
 * time, and recovers by itself. All timestamps come from the store's own clock.
 *
 *     insert -> queued -> claim -> running -> finish -> succeeded or failed
 *                  ^                  |
 *                  +---- release -----+   (claim also takes a running job whose lease has ended)
 *
 * A claim is named by the job's id and attempts. renew, release and finish act only while that
 * claim is the job's latest and the job is running; otherwise they fail with QD_ERR_NOT_FOUND. */
#ifndef QD_STORE_RECORDS_H
#define QD_STORE_RECORDS_H

#include "daemon/base/error.h"
#include "daemon/base/id.h"

typedef enum qd_state { QD_QUEUED, QD_RUNNING, QD_SUCCEEDED, QD_FAILED, QD_STATE_COUNT } qd_state;

/* Strings are valid UTF-8. A record that a store filled owns its pointers: see qd_job_clear. */
typedef struct qd_job {
    /* Given to insert */
    char *options; /* a JSON object, whose meaning depends on the kind */
    char id[QD_ID_SIZE];
    char kind[32];
    char request_id[65];
    char key[256];        /* "" or unique among jobs of this kind */
    char fingerprint[65]; /* tells whether a repeated key came with the same request */
    char name[256];       /* the user's label, or "" */

    /* Kept by the store */
    qd_state state;
    int64_t sequence;      /* above 0; greater for later jobs, and never used again */
    int64_t attempts;      /* how often it has been claimed */
    int64_t interruptions; /* how often a runner died with it, or let its lease end */
    int64_t created_at, started_at, finished_at; /* 0 until then; started_at is the last claim */

    /* Given to renew; a claim starts with none */
    char stage[32];
    int64_t permille; /* thousandths of the work that are done */

    /* A JSON object, or NULL. Given to finish: the kind's own on success, a problem on failure.
     * Given to release: the problem that cut the attempt short. */
    char *result;
} qd_job;

/* Frees a record's strings and zeroes it. */
void qd_job_clear(qd_job *job);
bool qd_job_has_ended(const qd_job *job);
/* Parsed, for the caller to own; NULL when there is none. */
json_t *qd_job_result(const qd_job *job);

const char *qd_state_name(qd_state state);
/* QD_STATE_COUNT for an unknown name. */
qd_state qd_state_from_name(const char *name);

bool qd_fail_queue_full(qd_error *error, uint64_t max_queued);

typedef struct qd_job_filter {
    const char *kind;
    qd_state state; /* QD_STATE_COUNT: any */
    int64_t before; /* only sequences below this; 0: from the newest */
    size_t limit;
} qd_job_filter;

/* Told of each insert, release, finish and remove by any replica, once it can be read. A NULL id
 * means that some may have been missed. Called on any thread; must not call the store. */
typedef void qd_job_listener(void *user, const char *id);

typedef struct qd_records qd_records;

/* An implementation's struct begins with this one. */
struct qd_records {
    const struct qd_records_methods *methods;
};

typedef struct qd_records_methods {
    void (*close)(qd_records *records);

    /* Replaces the listener, which may be NULL. The old one is not called after this returns. */
    void (*listen)(qd_records *records, qd_job_listener *listener, void *user);

    /* Adds a queued job and fills `stored`. If one of this kind has the same key, adds nothing and
     * fills `stored` with that one. Otherwise QD_ERR_QUEUE_FULL when `max_queued` jobs wait. */
    bool (*insert)(qd_records *records, const qd_job *job, uint64_t max_queued, qd_job *stored,
                   qd_error *error);

    /* These two fail with QD_ERR_NOT_FOUND when there is no such job. */
    bool (*find)(qd_records *records, const char *id, qd_job *job, qd_error *error);
    bool (*remove)(qd_records *records, const char *id, qd_error *error);

    /* Fills up to filter->limit jobs, newest first. After a failure there are none to clear. */
    bool (*list)(qd_records *records, const qd_job_filter *filter, qd_job *jobs, size_t *count,
                 qd_error *error);

    /* Of every kind. Also serves as the check that the records can be reached. */
    bool (*count)(qd_records *records, uint64_t *queued, uint64_t *running, qd_error *error);

    /* Takes the oldest job of a kind that is queued and due, for `lease` milliseconds. Jobs that
     * were ever interrupted, and running ones whose lease has ended, are taken only with
     * `interrupted_too`. QD_ERR_NOT_FOUND when there is none. */
    bool (*claim)(qd_records *records, const char *kind, bool interrupted_too, uint64_t lease,
                  qd_job *job, qd_error *error);

    /* Extends the lease, and stores the job's progress. */
    bool (*renew)(qd_records *records, const qd_job *claimed, uint64_t lease, qd_error *error);

    /* Queues the job again, due in `delay` milliseconds, and stores its result. */
    bool (*release)(qd_records *records, const qd_job *claimed, uint64_t delay, qd_error *error);

    /* Stores the job's state and result. */
    bool (*finish)(qd_records *records, const qd_job *claimed, qd_error *error);

    /* Removes the jobs that ended `age` milliseconds ago or more. Their files become orphans. */
    bool (*expire)(qd_records *records, uint64_t age, qd_error *error);
} qd_records_methods;

/* `folder`/jobs.db. The caller must have the folder to itself, since this queues again every job
 * that was running. */
qd_records *qd_sqlite_open(const char *folder, qd_error *error);

/* Borrows the URL. Succeeds while the server is down, but not if it is up and refuses us. */
qd_records *qd_postgres_open(const char *url, qd_error *error);

#endif
