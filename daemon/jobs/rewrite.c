#include "daemon/jobs/rewrite.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/clock.h"
#include "daemon/base/json.h"
#include "daemon/base/settings/query.h"
#include "daemon/base/text.h"
#include "daemon/base/threads/parallel.h"

enum { MOST_DB = 999 };

static const char *const count_names[] = {
    [QP_COUNT_LAYERS] = "layers",
    [QP_COUNT_LAYERS_QUANTIZED] = "layers_quantized",
    [QP_COUNT_BATCH_NORMS_FOLDED] = "batch_norms_folded",
    [QP_COUNT_QUANTIZERS] = "quantizers",
    [QP_COUNT_FLOAT_OPS] = "float_ops",
    [QP_COUNT_WARNINGS] = "warnings",
    [QP_COUNT_NODES_BEFORE] = "nodes_before",
    [QP_COUNT_NODES_AFTER] = "nodes_after",
    [QP_COUNT_HELD_OUT] = "held_out",
};

/* The library calls this as its memory grows and shrinks. */
static bool account_for(void *data, int64_t bytes)
{
    qd_rewrite *rewrite = data;
    if (bytes <= 0) {
        qd_account_release(&rewrite->account, (uint64_t)-bytes);
        return true;
    }
    double began_at = qd_clock_steady();
    bool taken = qd_account_take(&rewrite->account, (uint64_t)bytes, &rewrite->shortage);
    rewrite->time_limit += qd_clock_steady() - began_at;
    qp_job_set_limit(rewrite->job, QP_LIMIT_MILLISECONDS, (uint64_t)rewrite->time_limit);
    return taken;
}

static bool account_for_spare(void *data, int64_t bytes)
{
    qd_rewrite *rewrite = data;
    return qd_account_take_spare(&rewrite->account, (uint64_t)bytes);
}

qd_rewrite *qd_rewrite_new(const qd_config *config, json_t *query, qd_error *error)
{
    qp_options *options = qd_query_to_options(query, error);
    if (!options)
        return NULL;
    qp_job *job = qp_job_new();
    qd_rewrite *rewrite = job ? malloc(sizeof *rewrite) : NULL;
    if (!rewrite) {
        if (job)
            qp_job_free(job);
        qp_options_free(options);
        qd_fail_memory(error);
        return NULL;
    }
    qp_job_set_limit(job, QP_LIMIT_UNPACKED_BYTES, config->max_unpacked);
    qp_job_set_limit(job, QP_LIMIT_NODES, config->max_nodes);
    qp_job_set_limit(job, QP_LIMIT_NESTING, config->max_nesting);
    qp_job_set_limit(job, QP_LIMIT_MEMORY_BYTES, config->max_memory);
    qp_job_set_limit(job, QP_LIMIT_MILLISECONDS, config->max_time);
    qp_job_set_threads(job, config->workers < QD_MOST_THREADS ? config->workers : QD_MOST_THREADS);
    *rewrite =
        (qd_rewrite){ .options = options, .job = job, .time_limit = (double)config->max_time };
    qp_job_set_memory_account(job, account_for, rewrite);
    qp_job_set_memory_budget(job, qd_account_limit(), account_for_spare);
    return rewrite;
}

void qd_rewrite_free(qd_rewrite *rewrite)
{
    if (!rewrite)
        return;
    json_decref(rewrite->problem);
    free(rewrite->refusal_report);
    qp_job_free(rewrite->job);
    qd_account_end_work(&rewrite->account);
    qp_options_free(rewrite->options);
    free(rewrite);
}

bool qd_rewrite_run(qd_rewrite *rewrite, atomic_int *idle_workers)
{
    qd_account_begin_work(&rewrite->account);
    qp_job_set_parallel(rewrite->job, qd_parallel, idle_workers);
    if (qp_job_rewrite(rewrite->job, rewrite->options) == QP_OK)
        return true;
    rewrite->failed = true;
    rewrite->problem = rewrite->shortage.code == QD_OK ? qd_problem_from_job(rewrite->job)
                                                       : qd_problem_from_error(&rewrite->shortage);
    return false;
}

void qd_rewrite_cancel(qd_rewrite *rewrite)
{
    qp_job_cancel(rewrite->job);
    qd_account_cancel(&rewrite->account);
}

bool qd_rewrite_report(qd_rewrite *rewrite, qp_bytes *report, qd_error *error)
{
    *report = (qp_bytes){ 0 };
    const json_t *attached = json_object_get(rewrite->problem, "report");
    if (attached) {
        free(rewrite->refusal_report);
        const char *text = rewrite->refusal_report = qd_json_dump(attached);
        *report = (qp_bytes){ (const uint8_t *)text, text ? strlen(text) : 0 };
    } else if (rewrite->failed) {
        return true;
    } else {
        report->data = (const uint8_t *)qp_job_report(rewrite->job, &report->size);
    }
    if (!report->data && rewrite->shortage.code != QD_OK)
        return qd_fail(error, rewrite->shortage.code, "%s", rewrite->shortage.detail);
    return report->data || qd_fail(error, QD_ERR_UNAVAILABLE, "out of memory for the report");
}

json_t *qd_rewrite_counts(const qd_rewrite *rewrite)
{
    json_auto_t *summary = json_loads(qp_job_summary(rewrite->job, NULL), 0, NULL);
    json_t *counts = summary ? json_object() : NULL;
    if (json_object_get(summary, "task"))
        json_object_set(counts, "task", json_object_get(summary, "task"));
    for (size_t i = 0; i < QD_COUNT(count_names); i++)
        json_object_set_new(counts, count_names[i],
                            json_integer((json_int_t)qp_job_count(rewrite->job, (qp_count)i)));
    /* JSON has no infinity, which is the ratio of an exact result. */
    double snr = qp_job_snr_db(rewrite->job);
    if (!isnan(snr))
        json_object_set_new(counts, "snr_db", json_real(fmax(-MOST_DB, fmin(snr, MOST_DB))));
    return counts;
}

static long long count_of(const json_t *counts, qp_count what)
{
    return qd_json_integer(counts, count_names[what]);
}

void qd_summary_format(char line[QD_SUMMARY_SIZE], const json_t *counts)
{
    snprintf(line, QD_SUMMARY_SIZE, "layers=%lld, quantized=%lld, float-ops=%lld, warnings=%lld",
             count_of(counts, QP_COUNT_LAYERS), count_of(counts, QP_COUNT_LAYERS_QUANTIZED),
             count_of(counts, QP_COUNT_FLOAT_OPS), count_of(counts, QP_COUNT_WARNINGS));
    const json_t *snr = json_object_get(counts, "snr_db"), *task = json_object_get(counts, "task");
    const char *metric = qd_json_text(task, "metric");
    if (task)
        qd_text_append(line, QD_SUMMARY_SIZE, ", float-%s=%.4g, %s=%.4g", metric,
                       json_number_value(json_object_get(task, "float")), metric,
                       json_number_value(json_object_get(task, "file")));
    if ((snr || task) && !count_of(counts, QP_COUNT_HELD_OUT))
        qd_text_append(line, QD_SUMMARY_SIZE, ", held-out=0");
    if (snr)
        qd_text_append(line, QD_SUMMARY_SIZE, ", snr-db=%.1f", json_number_value(snr));
}
