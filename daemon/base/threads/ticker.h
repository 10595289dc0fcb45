/* A thread that calls a function again and again: at once, and then after each pause of `period`
 * milliseconds. A poke ends the pause, or skips the next one if it comes during a call. */
#ifndef QD_BASE_THREADS_TICKER_H
#define QD_BASE_THREADS_TICKER_H

#include "daemon/base/error.h"

typedef struct qd_ticker qd_ticker;

qd_ticker *qd_ticker_start(const char *name, uint64_t period, void (*tick)(void *data), void *data,
                           qd_error *error);
/* From any thread. */
void qd_ticker_poke(qd_ticker *ticker);
/* Waits for a call in progress. Takes NULL. */
void qd_ticker_stop(qd_ticker *ticker);

#endif
