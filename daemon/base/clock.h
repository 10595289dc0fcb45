/* The clocks. Throughout the daemon, a time or a duration whose name gives no unit is in
 * milliseconds. */
#ifndef QD_BASE_CLOCK_H
#define QD_BASE_CLOCK_H

#include <stdint.h>

/* Since 1970: for what is stored or shown. */
int64_t qd_clock_now(void);

/* Since an arbitrary timestamp, and never set back: for deadlines and durations. */
double qd_clock_steady(void);

/* RFC 3339, in UTC. */
enum { QD_TIME_SIZE = 40 };
void qd_clock_format(char text[QD_TIME_SIZE], int64_t timestamp);

#endif
