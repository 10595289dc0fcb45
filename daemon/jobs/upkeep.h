/* Looks after the store, on two threads. One asks each second whether it answers and how many jobs
 * wait. The other removes expired jobs and orphaned files. Any thread may make these calls. */
#ifndef QD_JOBS_UPKEEP_H
#define QD_JOBS_UPKEEP_H

#include <sys/queue.h>

#include "daemon/store/store.h"

typedef struct qd_upkeep qd_upkeep;

/* Returns once it has asked the store for the first time. */
qd_upkeep *qd_upkeep_start(const qd_config *config, qd_store *store, qd_error *error);
/* Takes NULL. */
void qd_upkeep_stop(qd_upkeep *upkeep);

/* Whether the store answered when it was last asked. Does not block. */
bool qd_upkeep_is_ready(qd_upkeep *upkeep, qd_error *error);
/* Makes it count the jobs again soon, for the metrics. Does not block. */
void qd_upkeep_recount(qd_upkeep *upkeep);

/* A job's files are written before its record. Between the two calls below, no new file is taken
 * for an orphan. */
typedef struct qd_writer {
    TAILQ_ENTRY(qd_writer) link;
    int64_t since;
} qd_writer;

void qd_upkeep_begin_writing(qd_upkeep *upkeep, qd_writer *writer);
void qd_upkeep_end_writing(qd_upkeep *upkeep, qd_writer *writer);

#endif
