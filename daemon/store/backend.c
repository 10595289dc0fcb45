#include "daemon/store/backend.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/text.h"

bool qd_job_from_row(qd_job *job, const char *const row[QD_JOB_COLUMN_COUNT])
{
    QD_COPY(job->id, *row++);
    QD_COPY(job->kind, *row++);
    QD_COPY(job->request_id, *row++);
    QD_COPY(job->key, *row++);
    QD_COPY(job->fingerprint, *row++);
    QD_COPY(job->name, *row++);
    QD_COPY(job->stage, *row++);
    job->options = strdup(*row++);
    const char *result = *row++;
    job->result = *result ? strdup(result) : NULL;
    job->state = qd_state_from_name(*row++);
    int64_t *numbers[] = { &job->sequence,   &job->attempts,   &job->interruptions, &job->permille,
                           &job->created_at, &job->started_at, &job->finished_at };
    for (size_t i = 0; i < QD_COUNT(numbers); i++)
        *numbers[i] = strtoll(*row++, NULL, 10);
    if (job->options && (job->result || !*result))
        return true;
    qd_job_clear(job);
    return false;
}

void qd_announcer_set(qd_announcer *announcer, qd_job_listener *listener, void *user)
{
    pthread_mutex_lock(&announcer->lock);
    announcer->listener = listener;
    announcer->user = user;
    pthread_mutex_unlock(&announcer->lock);
}

void qd_announce(qd_announcer *announcer, const char *id)
{
    pthread_mutex_lock(&announcer->lock);
    if (announcer->listener)
        announcer->listener(announcer->user, id);
    pthread_mutex_unlock(&announcer->lock);
}
