/* The job of one webhook event: reads the version from MLflow, and queues a job for it if need be.
 * The webhook leaves this to a job so that it can answer at once. */
#ifndef QD_REGISTRY_EVENT_JOB_H
#define QD_REGISTRY_EVENT_JOB_H

#include "daemon/jobs/queue.h"

/* The function of QD_KIND_EVENT jobs, as in qd_kind. `user` is the registry. */
json_t *qd_run_event(void *user, qd_attempt *attempt, bool *failed, qd_error *error);

#endif
