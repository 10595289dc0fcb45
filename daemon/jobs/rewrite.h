/* One run of the library, under the configured limits. The command line, the synchronous routes and
 * durable jobs all go through here, which is why they give the same bytes. */
#ifndef QD_JOBS_REWRITE_H
#define QD_JOBS_REWRITE_H

#include <stdatomic.h>

#include "daemon/base/memory.h"
#include "daemon/base/settings/config.h"

typedef struct qd_rewrite {
    qp_options *options;
    qp_job *job; /* the library's, not a qd_job: the caller sets its input and reads its results */
    bool failed;
    json_t *problem;      /* of a run that failed; NULL if memory ran out */
    char *refusal_report; /* see qd_rewrite_report */

    qd_account account; /* of the job's memory */
    qd_error shortage;  /* why the account last refused the job, if it did */
    double time_limit;  /* which grows by the time spent waiting for memory */
} qd_rewrite;

/* `query` holds the options: see query.h. */
qd_rewrite *qd_rewrite_new(const qd_config *config, json_t *query, qd_error *error);
/* Takes NULL. */
void qd_rewrite_free(qd_rewrite *rewrite);

/* Runs on this thread, helped by as many more as `idle_workers` allows: see qd_parallel. */
bool qd_rewrite_run(qd_rewrite *rewrite, atomic_int *idle_workers);

/* Makes the run end soon. From any thread, while the rewrite exists. */
void qd_rewrite_cancel(qd_rewrite *rewrite);

/* The report's JSON, which the rewrite owns. `data` is NULL after a failure that has none. */
bool qd_rewrite_report(qd_rewrite *rewrite, qp_bytes *report, qd_error *error);

/* After a success: the library's counts and, if they were measured, "snr_db" and "task". The caller
 * owns the result; NULL when out of memory. */
json_t *qd_rewrite_counts(const qd_rewrite *rewrite);

/* The line of the header Quantd-Summary, such as "layers=53, quantized=53, float-ops=0, warnings=0,
 * snr-db=37.2". That ratio is there only if it was measured, and is always last. "held-out=0"
 * stands before it if it was measured on the samples that the model was tuned on. With labels,
 * "float-accuracy=0.91, accuracy=0.9", or the same with "rmse", comes before both. */
enum { QD_SUMMARY_SIZE = 224 };
void qd_summary_format(char line[QD_SUMMARY_SIZE], const json_t *counts);

#endif
