#include "daemon/registry/quantize.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/query.h"
#include "daemon/registry/job.h"
#include "daemon/registry/mlflow/result.h"
#include "daemon/registry/mlflow/version.h"
#include "daemon/registry/tags.h"

typedef struct work {
    const qd_config *config;
    qd_attempt *attempt;
    qd_mlflow mlflow;
    const json_t *version;

    json_t *options;
    char digest[QD_ID_SIZE];
    char name[QD_LABEL_SIZE]; /* of the results' model */
    qd_source source;
    qd_rewrite *rewrite;
    char folder[PATH_MAX];
    json_t *result;
} work;

/* The version's own options, and the daemon's for those that it leaves out. */
static bool choose_options(work *w, const json_t *defaults, qd_error *error)
{
    const char *tag = qd_version_tag(w->version, QD_TAG_OPTIONS);
    w->options = qd_query_parse(tag ? tag : "", error);
    if (!w->options)
        return false;
    json_auto_t *copy = json_deep_copy(defaults);
    char *text = json_object_update_missing(w->options, copy) == 0
                     ? json_dumps(w->options, JSON_COMPACT | JSON_SORT_KEYS)
                     : NULL;
    bool chosen =
        text ? qd_version_digest(w->digest, w->version, text, error) : qd_fail_memory(error);
    free(text);
    return chosen;
}

/* Copies of a result, under other names, have its digest too. */
static bool has_name(const void *name, const json_t *version)
{
    return strcmp(qd_json_text(version, "name"), name) == 0;
}

static bool look_for_result(work *w, qd_error *error)
{
    char filter[128];
    snprintf(filter, sizeof filter, "tags.`" QD_TAG_DIGEST "` = '%s'", w->digest);
    json_auto_t *found = qd_mlflow_search(&w->mlflow, filter, 0, has_name, w->name, error);
    w->result = json_incref(json_array_get(found, json_array_size(found) - 1));
    return found != NULL;
}

static bool rewrite(work *w, qd_error *error)
{
    if (json_object_update_missing(w->options, w->source.options) != 0)
        return qd_fail_memory(error);
    w->rewrite = qd_rewrite_new(w->config, w->options, error);
    if (!w->rewrite)
        return false;
    const char *path;
    json_t *place;
    json_object_foreach (w->source.model.places, path, place) {
        qp_bytes file = qd_bundle_file(&w->source.model, path);
        qp_job_add_file(w->rewrite->job, path, file.data, file.size);
    }
    qp_bytes ranges = qd_bundle_file(&w->source.notes, QD_FILE_RANGES);
    if (ranges.data && strcmp(qd_json_text(w->options, "mode"), "convert") == 0)
        qp_job_set_ranges(w->rewrite->job, ranges.data, ranges.size);

    if (!qd_attempt_rewrite(w->attempt, w->rewrite, error))
        return false;
    const json_t *problem = w->rewrite->problem;
    return !problem ||
           qd_fail(error,
                   qd_problem_status(problem) == 503 ? QD_ERR_UNAVAILABLE : QD_ERR_INVALID_MODEL,
                   "%s", qd_problem_detail(problem));
}

/* MLflow grants access to files by the experiment whose id begins their path. A result goes to the
 * source's, so that whoever may not read the one cannot read the other. */
static bool upload(work *w, qd_error *error)
{
    char parent[PATH_MAX];
    int digits = (int)strspn(w->source.folder, "0123456789");
    if (w->config->mlflow_artifacts)
        QD_COPY(parent, w->config->mlflow_artifacts);
    else if (digits > 0 && w->source.folder[digits] == '/')
        snprintf(parent, sizeof parent, "%.*s/quantd", digits, w->source.folder);
    else
        QD_COPY(parent, "0/quantd");
    return qd_path_join(w->folder, parent, w->digest, error) &&
           qd_result_upload(&w->mlflow, w->folder, w->rewrite->job, &w->source, error);
}

static bool create_model(const work *w, qd_error *error)
{
    json_t *body = json_pack("{ss ss++}", "name", w->name, "description", "Versions of ",
                             qd_json_text(w->version, "name"), ", quantized by quantd.");
    json_auto_t *answer =
        qd_mlflow_send(&w->mlflow, "POST", "mlflow/registered-models/create", body, NULL, error);
    return answer != NULL;
}

/* The tags are given at creation, so that the event of our own version carries them. */
static bool create_version(work *w, qd_error *error)
{
    char label[QD_LABEL_SIZE];
    char line[QD_SUMMARY_SIZE];
    json_auto_t *summary = qd_rewrite_summary(w->rewrite);
    qd_summary_format(line, summary);
    qd_version_label(label, w->version);
    const char *run = qd_json_text(w->version, "run_id");
    json_t *tags =
        json_pack("[{ss ss} {ss ss} {ss ss}]", "key", QD_TAG_SOURCE, "value", label, "key",
                  QD_TAG_DIGEST, "value", w->digest, "key", QD_TAG_SUMMARY, "value", line);
    json_t *body = json_pack("{ss ss+ ss* so}", "name", w->name, "source", "mlflow-artifacts:/",
                             w->folder, "run_id", *run ? run : NULL, "tags", tags);
    w->result = qd_mlflow_send(&w->mlflow, "POST", "mlflow/model-versions/create", body,
                               "model_version", error);
    return w->result != NULL;
}

static bool make_result(work *w, qd_error *error)
{
    return qd_source_fetch(&w->source, &w->mlflow, w->config, w->version, error) &&
           rewrite(w, error) && upload(w, error) && create_model(w, error) &&
           look_for_result(w, error) && (w->result || create_version(w, error));
}

json_t *qd_quantize_version(const qd_registry *registry, qd_attempt *attempt, const json_t *version,
                            json_t **refusal, qd_error *error)
{
    work w = { registry->config, attempt, qd_registry_server(registry, attempt),
               .version = version };
    snprintf(w.name, sizeof w.name, "%.1050s-quantized", qd_json_text(version, "name"));
    if (choose_options(&w, registry->options, error) && look_for_result(&w, error) && !w.result)
        make_result(&w, error);
    *refusal = w.rewrite ? json_incref(w.rewrite->problem) : NULL;
    qd_rewrite_free(w.rewrite);
    qd_source_release(&w.source);
    json_decref(w.options);
    return w.result;
}
