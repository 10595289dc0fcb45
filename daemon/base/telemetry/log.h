/* The log: one JSON object a line on standard error, from any thread.
 *
 *     QD_LOG(QD_INFO, "job", QD_TEXT("id", id), QD_NUMBER("attempt", 2));
 *
 * Between qd_log_start and qd_log_stop a thread of its own does the writing, so a stalled reader
 * never blocks the daemon. Lines are dropped instead, and counted in a metric. */
#ifndef QD_BASE_TELEMETRY_LOG_H
#define QD_BASE_TELEMETRY_LOG_H

#include <stdbool.h>
#include <stddef.h>

/* A notice reads "info", but is written at every --log-level. */
typedef enum qd_level { QD_INFO, QD_WARNING, QD_ERROR, QD_NOTICE } qd_level;

typedef struct qd_field {
    const char *name;
    bool is_number;
    const char *text; /* any bytes; NULL leaves the field out */
    double number;
} qd_field;

#define QD_TEXT(key, value) ((qd_field){ .name = (key), .text = (value) })
#define QD_NUMBER(key, value)                                                                      \
    ((qd_field){ .name = (key), .is_number = true, .number = (double)(value) })
#define QD_LOG(level, event, ...)                                                                  \
    qd_log(level, event, (const qd_field[]){ __VA_ARGS__, { .name = NULL } })

void qd_log(qd_level level, const char *event, const qd_field *fields);

/* Lines below the named level are left out. False when there is no such level. */
bool qd_log_start(const char *lowest);
void qd_log_stop(void);

#endif
