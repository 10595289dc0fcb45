/* The process's Prometheus metrics, updated from any thread. A new metric is a name here and a row
 * in metrics.c.
 *
 * Label values must come from our own small sets (routes, codes, states), never from a request:
 * each distinct value is a series for the life of the process, and none is escaped. */
#ifndef QD_BASE_TELEMETRY_METRICS_H
#define QD_BASE_TELEMETRY_METRICS_H

#include <stddef.h>

typedef enum qd_metric {
    QD_METRIC_BUILD,
    QD_METRIC_READY,
    QD_METRIC_REQUESTS,
    QD_METRIC_REQUEST_SECONDS,
    QD_METRIC_REFUSALS,
    QD_METRIC_CONNECTIONS,
    QD_METRIC_SLOW_CLIENTS,
    QD_METRIC_UPLOADS,
    QD_METRIC_WORKERS,
    QD_METRIC_WORKERS_BUSY,
    QD_METRIC_REWRITES_WAITING,
    QD_METRIC_JOBS_QUEUED,
    QD_METRIC_JOBS_RUNNING,
    QD_METRIC_JOB_ATTEMPTS,
    QD_METRIC_JOB_SECONDS,
    QD_METRIC_JOB_WAIT_SECONDS,
    QD_METRIC_LOG_LINES_DROPPED,
    QD_METRIC_MEMORY_LIMIT,
    QD_METRIC_MEMORY_HELD,
    QD_METRIC_MEMORY_WAITERS,
    QD_METRIC_RESIDENT_BYTES,
    QD_METRIC_COUNT,
} qd_metric;

/* Label values, in the order of the metric's row. */
enum { QD_MOST_LABELS = 3 };
#define QD_LABELS(...) ((const char *const[QD_MOST_LABELS]){ __VA_ARGS__ })
#define QD_NO_LABELS QD_LABELS(NULL)

void qd_metrics_add(qd_metric counter, const char *const *labels, double amount);
void qd_metrics_set(qd_metric gauge, const char *const *labels, double value);
/* Histograms are of durations, and are shown in seconds. */
void qd_metrics_observe(qd_metric histogram, const char *const *labels, double milliseconds);

/* The text exposition format, for the caller to free; NULL when out of memory. */
char *qd_metrics_render(size_t *size);

#endif
