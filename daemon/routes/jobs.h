/* /v1/jobs: submitting, listing and removing. See results.c for what a job gives. */
#ifndef QD_ROUTES_JOBS_H
#define QD_ROUTES_JOBS_H

#include "daemon/routes/app.h"

qd_handler qd_prepare_submission, qd_handle_submission, qd_handle_job_list;
qd_handler qd_prepare_wait, qd_handle_job, qd_handle_job_removal;

/* Finds only the jobs that /v1/jobs made. Blocks. The caller clears `job` in any case. */
bool qd_find_job(qd_request *request, const char *id, qd_job *job, qd_error *error);

#endif
