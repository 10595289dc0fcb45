#include "daemon/commands/progress.h"

#include <stdio.h>
#include <unistd.h>

enum { PERIOD = 100 };

/* The line is redrawn with a carriage return alone, which every terminal knows. */
static void draw(void *data)
{
    static const char full[] = "########################";
    const int length = sizeof full - 1;
    qd_progress_bar *bar = data;
    if (bar->ticks++ == 0)
        return;
    qp_progress progress = qp_job_progress(bar->job);
    bar->width =
        fprintf(stderr, "\r[%-*.*s] %3d%% %-16.16s", length, (int)(progress.fraction * length),
                full, (int)(progress.fraction * 100), progress.stage) -
        1;
}

void qd_progress_bar_start(qd_progress_bar *bar, const qp_job *job)
{
    qd_error ignored;
    *bar = (qd_progress_bar){ .job = job };
    if (isatty(STDERR_FILENO))
        bar->ticker = qd_ticker_start("progress", PERIOD, draw, bar, &ignored);
}

void qd_progress_bar_stop(qd_progress_bar *bar)
{
    qd_ticker_stop(bar->ticker);
    if (bar->width > 0)
        fprintf(stderr, "\r%*s\r", bar->width, "");
}
