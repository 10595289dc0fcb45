/* What the implementations of records.h share: reading a row, and calling the listener. */
#ifndef QD_STORE_BACKEND_H
#define QD_STORE_BACKEND_H

#include <pthread.h>

#include "daemon/store/records.h"

/* The columns of a record, in SQL. TIME(name) must give a time column as milliseconds since
 * 1970. */
// clang-format off
#define QD_JOB_COLUMNS(TIME) \
    "id, kind, request_id, key, fingerprint, name, stage, options, result, state, sequence, " \
    "attempts, interruptions, permille, " \
    TIME("created_at") ", " TIME("started_at") ", " TIME("finished_at")
// clang-format on
enum { QD_JOB_COLUMN_COUNT = 17 };

/* `row` has those columns as text, with "" for NULL. False, with nothing to clear, when memory runs
 * out. */
bool qd_job_from_row(qd_job *job, const char *const row[QD_JOB_COLUMN_COUNT]);

/* Holds a listener that one thread may replace while others call it. */
typedef struct qd_announcer {
    pthread_mutex_t lock; /* for the owner to initialize */
    qd_job_listener *listener;
    void *user;
} qd_announcer;

void qd_announcer_set(qd_announcer *announcer, qd_job_listener *listener, void *user);
void qd_announce(qd_announcer *announcer, const char *id);

#endif
