#include "daemon/base/telemetry/metrics.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/text.h"

typedef enum metric_type { COUNTER, GAUGE, HISTOGRAM } metric_type;

static const struct {
    const char *name;
    metric_type type;
    const char *help;
    const char *labels[QD_MOST_LABELS];
} metrics[QD_METRIC_COUNT] = {
    // clang-format off
    [QD_METRIC_BUILD] = { "quantd_build_info", GAUGE,
        "Always 1.", { "version" } },
    [QD_METRIC_READY] = { "quantd_ready", GAUGE,
        "1 while /readyz answers 200.", { NULL } },
    [QD_METRIC_REQUESTS] = { "quantd_http_requests_total", COUNTER,
        "Requests that have ended. Status 499: the client left first.",
        { "method", "route", "status" } },
    [QD_METRIC_REQUEST_SECONDS] = { "quantd_http_request_duration_seconds", HISTOGRAM,
        "From a request's headers to the end of its reply.", { "method", "route" } },
    [QD_METRIC_REFUSALS] = { "quantd_refusals_total", COUNTER,
        "Requests answered with a problem.", { "code" } },
    [QD_METRIC_CONNECTIONS] = { "quantd_http_connections", GAUGE,
        "Open connections.", { NULL } },
    [QD_METRIC_SLOW_CLIENTS] = { "quantd_http_slow_clients_total", COUNTER,
        "Requests cut off by --client-timeout.", { NULL } },
    [QD_METRIC_UPLOADS] = { "quantd_http_uploads", GAUGE,
        "Requests that hold a model.", { NULL } },
    [QD_METRIC_WORKERS] = { "quantd_workers", GAUGE,
        "The value of --workers.", { NULL } },
    [QD_METRIC_WORKERS_BUSY] = { "quantd_workers_busy", GAUGE,
        "Rewrites in progress.", { NULL } },
    [QD_METRIC_REWRITES_WAITING] = { "quantd_rewrites_waiting", GAUGE,
        "Rewrites that wait for a worker.", { NULL } },
    [QD_METRIC_JOBS_QUEUED] = { "quantd_jobs_queued", GAUGE,
        "Jobs that wait in the store, which replicas share.", { NULL } },
    [QD_METRIC_JOBS_RUNNING] = { "quantd_jobs_running", GAUGE,
        "Jobs that run, on any replica.", { NULL } },
    [QD_METRIC_JOB_ATTEMPTS] = { "quantd_job_attempts_total", COUNTER,
        "Attempts at jobs that have ended here.", { "kind", "outcome" } },
    [QD_METRIC_JOB_SECONDS] = { "quantd_job_duration_seconds", HISTOGRAM,
        "The length of an attempt at a job.", { "kind" } },
    [QD_METRIC_JOB_WAIT_SECONDS] = { "quantd_job_wait_seconds", HISTOGRAM,
        "From a job's submission to its first attempt.", { "kind" } },
    [QD_METRIC_LOG_LINES_DROPPED] = { "quantd_log_lines_dropped_total", COUNTER,
        "Lines lost because standard error was not read.", { NULL } },
    [QD_METRIC_MEMORY_LIMIT] = { "quantd_memory_limit_bytes", GAUGE,
        "The value of --max-total-memory.", { NULL } },
    [QD_METRIC_MEMORY_HELD] = { "quantd_memory_held_bytes", GAUGE,
        "What rewrites, uploads and unread replies hold of it.", { NULL } },
    [QD_METRIC_MEMORY_WAITERS] = { "quantd_rewrites_waiting_for_memory", GAUGE,
        "Rewrites that have a worker and wait for memory.", { NULL } },
    [QD_METRIC_RESIDENT_BYTES] = { "process_resident_memory_bytes", GAUGE,
        "Resident memory, mapped uploads included.", { NULL } },
    // clang-format on
};

static const double bucket_seconds[] = { 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                         0.5,   1,      2.5,   5,    10,    30,   60,  300 };

enum { LABELS_SIZE = 160 };

typedef struct series {
    struct series *next;
    char labels[LABELS_SIZE]; /* as written between the braces */
    double value;             /* of a histogram: the sum */
    double count, buckets[QD_COUNT(bucket_seconds)];
} series;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static series *all_series[QD_METRIC_COUNT];

static series *find_series(qd_metric metric, const char *const *values)
{
    char labels[LABELS_SIZE] = "";
    for (size_t i = 0; i < QD_MOST_LABELS && metrics[metric].labels[i]; i++)
        QD_APPEND(labels, "%s%s=\"%s\"", i ? "," : "", metrics[metric].labels[i], values[i]);
    series **link = &all_series[metric];
    while (*link && strcmp((*link)->labels, labels) != 0)
        link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof **link)))
        QD_COPY((*link)->labels, labels);
    return *link;
}

static void update(qd_metric metric, const char *const *labels, double value)
{
    pthread_mutex_lock(&lock);
    series *found = find_series(metric, labels);
    if (found) {
        found->value = metrics[metric].type == GAUGE ? value : found->value + value;
        found->count++;
        for (size_t i = 0; i < QD_COUNT(bucket_seconds); i++)
            found->buckets[i] += value <= bucket_seconds[i];
    }
    pthread_mutex_unlock(&lock);
}

void qd_metrics_add(qd_metric counter, const char *const *labels, double amount)
{
    update(counter, labels, amount);
}

void qd_metrics_set(qd_metric gauge, const char *const *labels, double value)
{
    update(gauge, labels, value);
}

void qd_metrics_observe(qd_metric histogram, const char *const *labels, double milliseconds)
{
    update(histogram, labels, milliseconds / 1000);
}

static void render_sample(FILE *out, const char *name, const char *ending, const char *labels,
                          double value)
{
    fprintf(out, *labels ? "%s%s{%s} %.15g\n" : "%s%s%s %.15g\n", name, ending, labels, value);
}

static void render_histogram(FILE *out, const char *name, const series *one)
{
    const char *comma = *one->labels ? "," : "";
    for (size_t i = 0; i < QD_COUNT(bucket_seconds); i++)
        fprintf(out, "%s_bucket{%s%sle=\"%g\"} %.15g\n", name, one->labels, comma,
                bucket_seconds[i], one->buckets[i]);
    fprintf(out, "%s_bucket{%s%sle=\"+Inf\"} %.15g\n", name, one->labels, comma, one->count);
    render_sample(out, name, "_sum", one->labels, one->value);
    render_sample(out, name, "_count", one->labels, one->count);
}

static void render_metric(FILE *out, qd_metric metric)
{
    static const char *const type_names[] = { "counter", "gauge", "histogram" };
    const char *name = metrics[metric].name;
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, metrics[metric].help, name,
            type_names[metrics[metric].type]);
    /* A metric with no labels is shown as zero before its first update. */
    static const series zero;
    const series *first =
        all_series[metric] || metrics[metric].labels[0] ? all_series[metric] : &zero;
    for (const series *one = first; one; one = one->next) {
        if (metrics[metric].type == HISTOGRAM)
            render_histogram(out, name, one);
        else
            render_sample(out, name, "", one->labels, one->value);
    }
}

char *qd_metrics_render(size_t *size)
{
    char *text = NULL;
    FILE *out = open_memstream(&text, size);
    if (!out)
        return NULL;
    pthread_mutex_lock(&lock);
    for (qd_metric metric = 0; metric < QD_METRIC_COUNT; metric++)
        render_metric(out, metric);
    pthread_mutex_unlock(&lock);
    fclose(out);
    return text;
}
