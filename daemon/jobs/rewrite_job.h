/* The kind of job behind /v1/jobs: rewrite an uploaded model, and keep the results.
 *
 * Its options are a query. A success has the files "model" and "report", and the result
 * {"summary": the report's, "counts": for qd_summary_format, "suffix": the model's,
 * "needs_tflite": as qp_job_identify says}. A problem too long for a record is kept whole in the
 * file "problem". */
#ifndef QD_JOBS_REWRITE_JOB_H
#define QD_JOBS_REWRITE_JOB_H

#include "daemon/jobs/queue.h"

#define QD_KIND_REWRITE "rewrite"

qd_kind qd_rewrite_job_kind(const qd_config *config);

/* A job's options with its mode, for the caller to own; NULL when out of memory. A record that
 * names no mode is `training`, even with samples: release 0.1.0 stored such records. But
 * it is `tflite` once a run has found that the model needs that. */
json_t *qd_rewrite_job_options(const qd_job *job);

#endif
