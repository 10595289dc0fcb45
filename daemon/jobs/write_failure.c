#include "daemon/jobs/write_failure.h"

#include "daemon/base/clock.h"

enum { LIFE = 3000 };

void qd_obstacle_note(qd_obstacle *obstacle, const qd_error *cause)
{
    pthread_mutex_lock(&obstacle->lock);
    obstacle->cause = *cause;
    obstacle->until = qd_clock_steady() + LIFE;
    pthread_mutex_unlock(&obstacle->lock);
}

void qd_obstacle_clear(qd_obstacle *obstacle)
{
    pthread_mutex_lock(&obstacle->lock);
    obstacle->until = 0;
    pthread_mutex_unlock(&obstacle->lock);
}

json_t *qd_obstacle_describe(qd_obstacle *obstacle)
{
    pthread_mutex_lock(&obstacle->lock);
    json_t *problem =
        qd_clock_steady() < obstacle->until ? qd_problem_from_error(&obstacle->cause) : NULL;
    pthread_mutex_unlock(&obstacle->lock);
    return problem;
}
