#include "daemon/registry/offer.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/hash.h"
#include "daemon/base/log.h"
#include "daemon/registry/job.h"
#include "daemon/registry/mlflow/version.h"
#include "daemon/registry/tags.h"

bool qd_registry_takes_model(const qd_registry *registry, const char *name)
{
    for (const char *rest = registry->config->mlflow_models; *rest; rest += *rest == ',') {
        char glob[QD_LABEL_SIZE];
        size_t length = strcspn(rest, ",");
        snprintf(glob, sizeof glob, "%.*s", (int)length, rest);
        if (fnmatch(glob, name, 0) == 0)
            return true;
        rest += length;
    }
    return false;
}

/* A copy of a version inherits its tags, but not the creation time that the stamp holds. */
static bool is_done(const json_t *version)
{
    const char *stamp = qd_version_tag(version, QD_TAG_STAMP);
    return qd_version_tag(version, QD_TAG_STATE) &&
           (!stamp || strtoll(stamp, NULL, 10) == qd_mlflow_number(version, "creation_timestamp"));
}

bool qd_registry_takes_version(const qd_registry *registry, const json_t *version)
{
    return qd_registry_takes_model(registry, qd_json_text(version, "name")) &&
           !qd_version_tag(version, QD_TAG_SOURCE) && !is_done(version);
}

/* Sees to it that one job is waiting or running for a version that we take.
 *
 * The key keeps out a second. If the job that has the key has ended, then someone has deleted the
 * version's state to have it done again; the next key follows from that job, so that everyone who
 * offers the version arrives at the same one. */
static bool offer(qd_queue *queue, const json_t *version, const char *request_id, qd_error *error)
{
    char key[QD_ID_SIZE];
    json_auto_t *options = json_pack("{ss ss sI}", "name", qd_json_text(version, "name"), "version",
                                     qd_json_text(version, "version"), "created",
                                     (json_int_t)qd_mlflow_number(version, "creation_timestamp"));
    if (!options)
        return qd_fail_memory(error);
    qd_submission submission = { QD_KIND_VERSION, request_id, key, .options = options };
    qd_job job = { 0 };
    bool submitted;
    do {
        submitted = qd_version_digest(key, version, job.id, error);
        qd_job_clear(&job);
        submitted = submitted && qd_queue_submit(queue, &submission, &job, error);
    } while (submitted && qd_job_has_ended(&job));
    qd_job_clear(&job);
    return submitted;
}

/* An event does not say which workspace it comes from, and another workspace may have a version
 * with the same name and number. Their sources tell them apart. */
static json_t *read_event_version(const qd_mlflow *mlflow, const qd_job *job, qd_error *error)
{
    json_auto_t *event = json_loads(job->options, 0, NULL);
    json_auto_t *version = qd_registry_read_version(mlflow, job, error);
    if (!version && error->code != QD_ERR_NOT_FOUND)
        return NULL;
    char hash[QD_ID_SIZE];
    const char *expected = qd_json_text(event, "source_hash");
    if (version && !qd_hash_text(hash, sizeof hash, qd_json_text(version, "source"), error))
        return NULL;
    if (version && (!*expected || strcmp(hash, expected) == 0))
        return json_incref(version);
    char label[QD_LABEL_SIZE];
    qd_version_label(label, event);
    qd_fail(
        error, QD_ERR_NOT_FOUND,
        "the version that an event announced, %.400s, is not in the workspace \"%s\": it has been "
        "deleted, or it is in another workspace, which needs a quantd of its own with "
        "MLFLOW_WORKSPACE set",
        label, mlflow->workspace ? mlflow->workspace : "default");
    return NULL;
}

/* MLflow's test of a webhook announces a model of this name, which does not exist. */
static bool is_webhook_test(const qd_job *job)
{
    json_auto_t *event = json_loads(job->options, 0, NULL);
    return strcmp(qd_json_text(event, "name"), "example_model") == 0;
}

json_t *qd_run_event(void *user, qd_attempt *attempt, bool *failed, qd_error *error)
{
    const qd_registry *registry = user;
    const qd_job *job = qd_attempt_job(attempt);
    qd_mlflow mlflow = qd_registry_server(registry, attempt);
    json_auto_t *version = read_event_version(&mlflow, job, error);
    bool is_missing = !version && error->code == QD_ERR_NOT_FOUND;
    bool done = version ? !qd_registry_takes_version(registry, version) ||
                              offer(qd_attempt_queue(attempt), version, job->request_id, error)
                        : is_missing && is_webhook_test(job);
    if (done)
        return json_object();
    /* It is safe to give up on a passing fault too, since the search will find the version. */
    *failed = is_missing || (uint64_t)job->attempts >= registry->config->mlflow_attempts;
    return *failed ? qd_problem_from_error(error) : NULL;
}

static bool is_stopping(const void *registry)
{
    return ((const qd_registry *)registry)->stopping;
}

static bool is_taken(const void *registry, const json_t *version)
{
    return qd_registry_takes_version(registry, version);
}

void qd_run_search(void *user)
{
    const qd_registry *registry = user;
    if (!registry->queue)
        return;
    qd_error error;
    qd_mlflow mlflow = registry->mlflow;
    mlflow.cancel = (qd_cancel){ is_stopping, registry };
    int64_t since = qd_clock_now() - (int64_t)registry->config->mlflow_look_back;
    json_auto_t *versions = qd_mlflow_search(&mlflow, NULL, since, is_taken, registry, &error);
    bool offered = versions != NULL;
    /* Oldest first, so that the latest result is that of the latest source. */
    for (size_t i = json_array_size(versions); offered && !registry->stopping && i-- > 0;)
        offered = offer(registry->queue, json_array_get(versions, i), "", &error);
    if (!offered && !registry->stopping)
        QD_LOG(QD_WARNING, "mlflow_search_failed", QD_TEXT("detail", error.detail));
}
