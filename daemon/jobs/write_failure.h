/* The latest reason why job records could not be written, such as a full disk. The jobs that it
 * holds up cannot store it, so it is kept in memory. Any thread may make these calls. */
#ifndef QD_JOBS_WRITE_FAILURE_H
#define QD_JOBS_WRITE_FAILURE_H

#include <pthread.h>

#include "daemon/base/error.h"

typedef struct qd_obstacle {
    pthread_mutex_t lock;
    qd_error cause;
    double until;
} qd_obstacle;

/* Writes are tried again every second, so one that is not noted again soon has passed. */
void qd_obstacle_note(qd_obstacle *obstacle, const qd_error *cause);
void qd_obstacle_clear(qd_obstacle *obstacle);

/* As a problem that the caller owns; NULL when there is none. */
json_t *qd_obstacle_describe(qd_obstacle *obstacle);

#endif
