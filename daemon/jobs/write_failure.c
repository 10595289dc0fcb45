#include "daemon/jobs/write_failure.h"

#include "daemon/base/clock.h"

enum { REMEMBERED_FOR = 3000 };

void qd_write_failure_note(qd_write_failure *failure, const qd_error *cause)
{
    pthread_mutex_lock(&failure->lock);
    failure->cause = *cause;
    failure->until = qd_clock_steady() + REMEMBERED_FOR;
    pthread_mutex_unlock(&failure->lock);
}

void qd_write_failure_clear(qd_write_failure *failure)
{
    pthread_mutex_lock(&failure->lock);
    failure->until = 0;
    pthread_mutex_unlock(&failure->lock);
}

json_t *qd_write_failure_describe(qd_write_failure *failure)
{
    pthread_mutex_lock(&failure->lock);
    json_t *problem =
        qd_clock_steady() < failure->until ? qd_problem_from_error(&failure->cause) : NULL;
    pthread_mutex_unlock(&failure->lock);
    return problem;
}
