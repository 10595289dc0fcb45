/* Draws a job's progress on standard error, if that is a terminal and the job takes a while. */
#ifndef QD_COMMANDS_PROGRESS_H
#define QD_COMMANDS_PROGRESS_H

#include "daemon/base/threads/ticker.h"

typedef struct qd_progress_bar {
    const qp_job *job;
    qd_ticker *ticker;
    unsigned ticks;
    int width; /* of the line on the screen */
} qd_progress_bar;

void qd_progress_bar_start(qd_progress_bar *bar, const qp_job *job);
/* Erases the line. */
void qd_progress_bar_stop(qd_progress_bar *bar);

#endif
