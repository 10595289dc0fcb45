#include "daemon/registry/quantize_version.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/array.h"
#include "daemon/base/clock.h"
#include "daemon/base/hash.h"
#include "daemon/base/id.h"
#include "daemon/base/json.h"
#include "daemon/base/settings/query.h"
#include "daemon/base/text.h"
#include "daemon/registry/job_common.h"
#include "daemon/registry/mlflow/location.h"
#include "daemon/registry/mlflow/mlmodel.h"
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
    char folder[PATH_MAX]; /* of the result, in the artifact store */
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
    return json_object_update_missing(w->options, copy) == 0 || qd_fail_memory(error);
}

static bool calibrates(const work *w)
{
    return qd_text_is_listed("convert,tflite", qd_json_text(w->options, "mode"));
}

/* With no mode given, a version that has samples or an ONNX model gets a .tflite file, and any
 * other smaller weights. */
static bool fetch(work *w, qd_error *error)
{
    bool has_mode = json_object_get(w->options, "mode");
    if (!qd_source_fetch(&w->source, &w->mlflow, w->config, w->version, error) ||
        ((!has_mode || calibrates(w)) &&
         !qd_source_fetch_calibration(&w->source, &w->mlflow, w->config, error)))
        return false;
    bool is_tflite = w->source.inputs.files[QD_INPUT_SAMPLES].data || w->source.onnx.data;
    return has_mode || qd_query_add(w->options, "mode", is_tflite ? "tflite" : "weights", error);
}

/* The files beside the model count, because people replace them and have the version done again.
 * Digests are stored in tags, so the order of the files stays. */
static bool compute_digest(work *w, qd_error *error)
{
    char calibration[QD_HASH_SIZE] = "";
    const qp_bytes *given = w->source.inputs.files;
    const qp_bytes files[] = { given[QD_INPUT_SAMPLES], given[QD_INPUT_RANGES],
                               given[QD_INPUT_VALIDATION] };
    if (calibrates(w) && !qd_hash(calibration, sizeof calibration, files, QD_COUNT(files), error))
        return false;
    char *options = json_dumps(w->options, JSON_COMPACT | JSON_SORT_KEYS);
    json_auto_t *both = options ? json_sprintf("%s%s", options, calibration) : NULL;
    free(options);
    return both ? qd_version_digest(w->digest, w->version, json_string_value(both), error)
                : qd_fail_memory(error);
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
    qd_source_give_model(&w->source, w->rewrite->job);
    if (calibrates(w))
        qd_inputs_give(&w->source.inputs, w->rewrite->job);

    if (!qd_attempt_rewrite(w->attempt, w->rewrite, error))
        return false;
    const json_t *problem = w->rewrite->problem;
    return !problem || qd_fail(error, QD_ERR_INVALID_MODEL, "%s", qd_problem_detail(problem));
}

/* A result goes to the source's experiment, so that whoever may not read the one cannot read the
 * other. */
static bool choose_folder(work *w, qd_error *error)
{
    char parent[PATH_MAX];
    if (w->config->mlflow_artifacts) {
        QD_COPY(parent, w->config->mlflow_artifacts);
    } else {
        qd_location_experiment(parent, w->source.folder);
        QD_APPEND(parent, "/quantd");
    }
    return qd_path_join(w->folder, parent, w->digest, error);
}

static bool create_model(const work *w, qd_error *error)
{
    json_t *body = json_pack("{ss ss++}", "name", w->name, "description", "Versions of ",
                             qd_json_text(w->version, "name"), ", quantized by quantd.");
    json_auto_t *answer =
        qd_mlflow_send(&w->mlflow, "POST", "mlflow/registered-models/create", body, NULL, error);
    return answer != NULL;
}

static bool add_tag(json_t *tags, const char *key, const char *value)
{
    return json_array_append_new(tags, json_pack("{ss ss}", "key", key, "value", value)) == 0;
}

static bool add_task_tags(json_t *tags, const json_t *task)
{
    char key[32], float_key[32], figure[32], float_figure[32];
    snprintf(key, sizeof key, QD_TAG_TASK, qd_json_text(task, "metric"));
    snprintf(float_key, sizeof float_key, QD_TAG_FLOAT_TASK, qd_json_text(task, "metric"));
    snprintf(figure, sizeof figure, "%.4g", json_number_value(json_object_get(task, "file")));
    snprintf(float_figure, sizeof float_figure, "%.4g",
             json_number_value(json_object_get(task, "float")));
    return !task || (add_tag(tags, key, figure) && add_tag(tags, float_key, float_figure));
}

/* NULL when out of memory. */
static json_t *result_tags(const work *w)
{
    char label[QD_LABEL_SIZE];
    char line[QD_SUMMARY_SIZE];
    char decibels[32];
    json_auto_t *counts = qd_rewrite_counts(w->rewrite);
    const json_t *snr = json_object_get(counts, "snr_db");
    qd_version_label(label, w->version);
    qd_summary_format(line, counts);
    snprintf(decibels, sizeof decibels, "%.1f", json_number_value(snr));
    json_auto_t *tags = json_array();
    bool made = counts && add_tag(tags, QD_TAG_SOURCE, label) &&
                add_tag(tags, QD_TAG_DIGEST, w->digest) && add_tag(tags, QD_TAG_SUMMARY, line) &&
                (!snr || add_tag(tags, QD_TAG_SNR, decibels)) &&
                add_task_tags(tags, json_object_get(counts, "task"));
    return made ? json_incref(tags) : NULL;
}

/* The tags are given at creation, so that the event of our own version carries them. */
static bool create_version(work *w, const char *run, qd_error *error)
{
    json_t *body = json_pack("{ss ss+ ss* so}", "name", w->name, "source", "mlflow-artifacts:/",
                             w->folder, "run_id", *run ? run : NULL, "tags", result_tags(w));
    w->result = qd_mlflow_send(&w->mlflow, "POST", "mlflow/model-versions/create", body,
                               "model_version", error);
    return w->result != NULL;
}

/* A finished run in the experiment of the result's folder, for the caller to own. */
static json_t *create_run(const work *w, qd_error *error)
{
    char experiment[PATH_MAX];
    qd_location_experiment(experiment, w->folder);
    const char *slash = strrchr(experiment, '/');
    json_t *body = json_pack("{ss ss sI}", "experiment_id", slash ? slash + 1 : experiment,
                             "run_name", w->name, "start_time", (json_int_t)qd_clock_now());
    json_auto_t *run = qd_mlflow_send(&w->mlflow, "POST", "mlflow/runs/create", body, "run", error);
    if (!run)
        return NULL;
    body = json_pack("{ss ss sI}", "run_id", qd_json_text(json_object_get(run, "info"), "run_id"),
                     "status", "FINISHED", "end_time", (json_int_t)qd_clock_now());
    json_auto_t *ended =
        qd_mlflow_send(&w->mlflow, "POST", "mlflow/runs/update", body, NULL, error);
    return ended ? json_incref(run) : NULL;
}

/* Newer releases of MLflow register only files that lie in the version's run. Where it says so, the
 * result gets a run of its own. */
static bool register_result(work *w, qd_error *error)
{
    if (create_version(w, qd_json_text(w->version, "run_id"), error))
        return true;
    if (!strstr(error->detail, "must identify the resource that contains the source"))
        return false;
    char parent[PATH_MAX];
    json_auto_t *run = create_run(w, error);
    return run && qd_location_of_run(parent, &w->mlflow, run, error) &&
           qd_path_join(w->folder, parent, w->digest, error) &&
           qd_result_upload(&w->mlflow, w->config, w->folder, w->rewrite->job, &w->source, error) &&
           create_version(w, qd_json_text(json_object_get(run, "info"), "run_id"), error);
}

static bool make_result(work *w, qd_error *error)
{
    return choose_folder(w, error) && rewrite(w, error) &&
           qd_result_upload(&w->mlflow, w->config, w->folder, w->rewrite->job, &w->source, error) &&
           create_model(w, error) && look_for_result(w, error) &&
           (w->result || register_result(w, error));
}

/* /v1/jobs does not show the registry's jobs, so a report that came with a refusal goes to the
 * artifact store. If that fails, the version is still tagged with the refusal. */
static void upload_refusal_report(const work *w, json_t *problem)
{
    qd_error ignored;
    qp_bytes report;
    if (qd_rewrite_report(w->rewrite, &report, &ignored) && report.data &&
        qd_mlflow_upload(&w->mlflow, w->folder, QD_FILE_REPORT, &report, 1, &ignored))
        json_object_set_new(problem, "report_uri",
                            json_sprintf("mlflow-artifacts:/%s/" QD_FILE_REPORT, w->folder));
    json_object_del(problem, "report");
}

/* The library's problem, put in the registry's terms. */
static json_t *describe_refusal(const work *w)
{
    json_t *problem = json_incref(w->rewrite->problem);
    upload_refusal_report(w, problem);
    if (!w->source.inputs.files[QD_INPUT_SAMPLES].data &&
        qd_text_is_listed("missing_ranges,invalid_samples", qd_problem_code(problem)))
        json_object_set_new(
            problem, "remedy",
            json_pack(
                "{ss}", "text",
                "Log samples.npy, samples.npz or, for pictures, samples.zip beside MLmodel with "
                "MlflowClient.log_model_artifact, and then delete the tag " QD_TAG_STATE));
    return problem;
}

json_t *qd_quantize_version(const qd_registry *registry, qd_attempt *attempt, const json_t *version,
                            json_t **refusal, qd_error *error)
{
    work w = { registry->config, attempt, qd_registry_mlflow(registry, attempt),
               .version = version };
    snprintf(w.name, sizeof w.name, "%.1050s-quantized", qd_json_text(version, "name"));
    if (choose_options(&w, registry->options, error) && fetch(&w, error) &&
        compute_digest(&w, error) && look_for_result(&w, error) && !w.result)
        make_result(&w, error);
    *refusal = w.rewrite && w.rewrite->problem ? describe_refusal(&w) : NULL;
    qd_rewrite_free(w.rewrite);
    qd_source_release(&w.source);
    json_decref(w.options);
    return w.result;
}
