#include "daemon/registry/version_job.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/registry/job.h"
#include "daemon/registry/mlflow/version.h"
#include "daemon/registry/offer.h"
#include "daemon/registry/quantize.h"
#include "daemon/registry/tags.h"

/* How long a job goes on while MLflow will not even take its tags. */
enum { MOST_MILLISECONDS = 24 * 3600 * 1000 };

/* To delete a tag takes a higher permission than to set one. */
static bool clear_tag(const qd_mlflow *mlflow, const json_t *version, const char *key,
                      qd_error *error)
{
    return !qd_version_tag(version, key) || qd_mlflow_tag(mlflow, version, key, NULL, error) ||
           qd_mlflow_tag(mlflow, version, key, "", error);
}

/* Whoever sees the state finds the rest in place, and the version is settled only by the last call
 * even when it is a copy that came with a state. */
static bool settle(const qd_mlflow *mlflow, const json_t *version, bool succeeded, const char *text,
                   qd_error *error)
{
    const char *state = succeeded ? "succeeded" : "failed";
    char stamp[24];
    snprintf(stamp, sizeof stamp, "%" PRId64, qd_mlflow_number(version, "creation_timestamp"));
    bool has_state = qd_version_tag(version, QD_TAG_STATE) != NULL;
    if (!qd_mlflow_tag(mlflow, version, succeeded ? QD_TAG_RESULT : QD_TAG_ERROR, text, error) ||
        !clear_tag(mlflow, version, succeeded ? QD_TAG_ERROR : QD_TAG_RESULT, error) ||
        (has_state && !qd_mlflow_tag(mlflow, version, QD_TAG_STATE, state, error)) ||
        !qd_mlflow_tag(mlflow, version, QD_TAG_STAMP, stamp, error) ||
        (!has_state && !qd_mlflow_tag(mlflow, version, QD_TAG_STATE, state, error)))
        return false;

    char label[QD_LABEL_SIZE];
    qd_version_label(label, version);
    QD_LOG(succeeded ? QD_INFO : QD_WARNING, "mlflow_version", QD_TEXT("source", label),
           QD_TEXT("state", state), QD_TEXT(succeeded ? "result" : "detail", text));
    return true;
}

static bool settle_failure(const qd_mlflow *mlflow, const json_t *version, const json_t *problem,
                           qd_error *error)
{
    char text[sizeof error->detail + 64];
    snprintf(text, sizeof text, "%s: %s", qd_problem_code(problem), qd_problem_detail(problem));
    qd_text_clean(text);
    return settle(mlflow, version, false, text, error);
}

static bool may_pass(qd_code code)
{
    return code == QD_ERR_UNAVAILABLE || code == QD_ERR_STORAGE_FULL || code == QD_ERR_INTERNAL ||
           code == QD_ERR_UNAUTHORIZED;
}

/* The job's result once the version is settled; NULL to try again. */
static json_t *try_version(const qd_registry *registry, qd_attempt *attempt, const json_t *version,
                           bool *failed, qd_error *error)
{
    qd_mlflow mlflow = qd_registry_server(registry, attempt);
    json_auto_t *problem = NULL;
    json_auto_t *result = qd_quantize_version(registry, attempt, version, &problem, error);
    if (result) {
        char label[QD_LABEL_SIZE];
        qd_version_label(label, result);
        qd_text_clean(label);
        return settle(&mlflow, version, true, label, error) ? json_pack("{ss}", "result", label)
                                                            : NULL;
    }
    bool is_last = (uint64_t)qd_attempt_job(attempt)->attempts >= registry->config->mlflow_attempts;
    if (qd_attempt_is_cancelled(attempt) || (may_pass(error->code) && !is_last))
        return NULL;
    if (!problem)
        problem = qd_problem_from_error(error);
    *failed = problem && settle_failure(&mlflow, version, problem, error);
    return *failed ? json_incref(problem) : NULL;
}

json_t *qd_run_version(void *user, qd_attempt *attempt, bool *failed, qd_error *error)
{
    const qd_registry *registry = user;
    const qd_job *job = qd_attempt_job(attempt);
    qd_mlflow mlflow = qd_registry_server(registry, attempt);
    json_auto_t *version = qd_registry_read_version(&mlflow, job, error);
    bool is_needless =
        version ? !qd_registry_takes_version(registry, version) : error->code == QD_ERR_NOT_FOUND;
    if (is_needless)
        return json_object();
    json_t *result = version ? try_version(registry, attempt, version, failed, error) : NULL;
    if (result || qd_clock_now() - job->created_at < MOST_MILLISECONDS)
        return result;
    *failed = true;
    return qd_problem_from_error(error);
}

void qd_abandon_version(void *user, qd_attempt *attempt, const json_t *problem)
{
    qd_error error; /* if the tags cannot be set, the search offers the version again */
    qd_mlflow mlflow = qd_registry_server(user, attempt);
    json_auto_t *version = qd_registry_read_version(&mlflow, qd_attempt_job(attempt), &error);
    if (version && qd_registry_takes_version(user, version))
        settle_failure(&mlflow, version, problem, &error);
}
