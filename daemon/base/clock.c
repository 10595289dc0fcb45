#include "daemon/base/clock.h"

#include <stdio.h>
#include <time.h>
#include <uv.h>

int64_t qd_clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

double qd_clock_steady(void)
{
    return (double)uv_hrtime() / 1e6;
}

void qd_clock_format(char text[QD_TIME_SIZE], int64_t timestamp)
{
    time_t seconds = (time_t)(timestamp / 1000);
    struct tm parts;
    size_t length = strftime(text, QD_TIME_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(text + length, QD_TIME_SIZE - length, ".%03dZ", (int)(timestamp % 1000));
}
