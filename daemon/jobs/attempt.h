/* One attempt at a job, on its runner's thread: from the claim to the record of how it ended. */
#ifndef QD_JOBS_ATTEMPT_H
#define QD_JOBS_ATTEMPT_H

#include "daemon/jobs/queue.h"

/* Runs a claimed job and records how it went. */
void qd_attempt_run(qd_attempt *attempt);

#endif
