/* The latest reason why job records could not be written, such as a full disk. Waiting jobs show it
 * as their last_error. It cannot be stored in their records, so it is kept in memory. Any thread
 * may make these calls. */
#ifndef QD_JOBS_WRITE_FAILURE_H
#define QD_JOBS_WRITE_FAILURE_H

#include <pthread.h>

#include "daemon/base/error.h"

typedef struct qd_write_failure {
    pthread_mutex_t lock;
    qd_error cause;
    double until;
} qd_write_failure;

/* Writes are retried every second, so a failure is forgotten unless it is soon noted again. */
void qd_write_failure_note(qd_write_failure *failure, const qd_error *cause);
void qd_write_failure_clear(qd_write_failure *failure);

/* As a problem that the caller owns; NULL when there is none. */
json_t *qd_write_failure_describe(qd_write_failure *failure);

#endif
