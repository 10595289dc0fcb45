#include "daemon/store/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const state_names[QD_STATE_COUNT] = { "queued", "running", "succeeded",
                                                         "failed" };

void qd_job_clear(qd_job *job)
{
    free(job->options);
    free(job->result);
    *job = (qd_job){ 0 };
}

bool qd_job_has_ended(const qd_job *job)
{
    return job->state == QD_SUCCEEDED || job->state == QD_FAILED;
}

json_t *qd_job_result(const qd_job *job)
{
    return job->result ? json_loads(job->result, JSON_ALLOW_NUL, NULL) : NULL;
}

const char *qd_state_name(qd_state state)
{
    return state < QD_STATE_COUNT ? state_names[state] : "unknown";
}

qd_state qd_state_from_name(const char *name)
{
    qd_state state = QD_QUEUED;
    while (state < QD_STATE_COUNT && strcmp(state_names[state], name) != 0)
        state++;
    return state;
}

bool qd_fail_queue_full(qd_error *error, uint64_t max_queued)
{
    return qd_fail(error, QD_ERR_QUEUE_FULL,
                   "%" PRIu64 " jobs are waiting, which is the limit (--max-queued)", max_queued);
}
