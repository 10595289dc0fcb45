/* The job of one source version: when to try again, and which tags record the outcome. */
#ifndef QD_REGISTRY_VERSION_JOB_H
#define QD_REGISTRY_VERSION_JOB_H

#include "daemon/jobs/queue.h"

/* The functions of QD_KIND_VERSION jobs, as in qd_kind. `user` is the registry. */
json_t *qd_run_version(void *user, qd_attempt *attempt, bool *failed, qd_error *error);
void qd_abandon_version(void *user, qd_attempt *attempt, const json_t *problem);

#endif
