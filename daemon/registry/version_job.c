#include "daemon/registry/version_job.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/json.h"
#include "daemon/base/telemetry/log.h"
#include "daemon/base/text.h"
#include "daemon/registry/job_common.h"
#include "daemon/registry/mlflow/version.h"
#include "daemon/registry/offer.h"
#include "daemon/registry/quantize_version.h"
#include "daemon/registry/tags.h"

/* A job that cannot even tag its version as failed is tried again for this long. */
enum { GIVE_UP_MILLISECONDS = 24 * 3600 * 1000 };

enum { TAG_SIZE = 4096 };

/* The values of the tags to set on a source version. One that does not apply is NULL. */
typedef struct outcome {
    const char *result, *error, *remedy, *report;
} outcome;

/* With a NULL value, removes what an earlier outcome left. To delete a tag takes a higher
 * permission than to set one, so it is emptied if it cannot be deleted. */
static bool update_tag(const qd_mlflow *mlflow, const json_t *version, const char *key,
                       const char *value, qd_error *error)
{
    if (value)
        return qd_mlflow_tag(mlflow, version, key, value, error);
    return !qd_version_tag(version, key) || qd_mlflow_tag(mlflow, version, key, NULL, error) ||
           qd_mlflow_tag(mlflow, version, key, "", error);
}

/* A version counts as done once it has a state and its own stamp, so the call that completes that
 * pair must come last. Usually that sets the state. A copied version has inherited a state, so
 * there it sets the stamp. */
static bool mark_done(const qd_mlflow *mlflow, const json_t *version, const char *state,
                      qd_error *error)
{
    char stamp[24];
    snprintf(stamp, sizeof stamp, "%" PRId64, qd_mlflow_number(version, "creation_timestamp"));
    if (qd_version_tag(version, QD_TAG_STATE))
        return qd_mlflow_tag(mlflow, version, QD_TAG_STATE, state, error) &&
               qd_mlflow_tag(mlflow, version, QD_TAG_STAMP, stamp, error);
    return qd_mlflow_tag(mlflow, version, QD_TAG_STAMP, stamp, error) &&
           qd_mlflow_tag(mlflow, version, QD_TAG_STATE, state, error);
}

static bool tag_outcome(const qd_mlflow *mlflow, const json_t *version, outcome tags,
                        qd_error *error)
{
    const char *state = tags.result ? "succeeded" : "failed";
    if (!update_tag(mlflow, version, QD_TAG_RESULT, tags.result, error) ||
        !update_tag(mlflow, version, QD_TAG_ERROR, tags.error, error) ||
        !update_tag(mlflow, version, QD_TAG_REMEDY, tags.remedy, error) ||
        !update_tag(mlflow, version, QD_TAG_REPORT, tags.report, error) ||
        !mark_done(mlflow, version, state, error))
        return false;

    char label[QD_LABEL_SIZE];
    qd_version_label(label, version);
    QD_LOG(tags.result ? QD_INFO : QD_WARNING, "mlflow_version", QD_TEXT("source", label),
           QD_TEXT("state", state), QD_TEXT("result", tags.result), QD_TEXT("detail", tags.error));
    return true;
}

/* Escapes only what a query would read as something else, so that names stay readable. */
static void append_escaped(char text[TAG_SIZE], const char *value)
{
    for (; *value; value++)
        qd_text_append(text, TAG_SIZE, strchr("&+%", *value) ? "%%%02X" : "%c", *value);
}

/* Its text and then its options, as the tag quantd.options takes them; "" if there is none. */
static void format_remedy(char text[TAG_SIZE], const json_t *remedy)
{
    qd_text_copy(text, TAG_SIZE, qd_json_text(remedy, "text"));
    const char *separator = ". Set in " QD_TAG_OPTIONS ": ";
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(remedy, "options"), name, value) {
        qd_text_append(text, TAG_SIZE, "%s%s=", separator, name);
        append_escaped(text, json_is_string(value) ? json_string_value(value) : "");
        separator = "&";
    }
    qd_text_clean(text);
}

static bool tag_failure(const qd_mlflow *mlflow, const json_t *version, const json_t *problem,
                        qd_error *error)
{
    char reason[TAG_SIZE];
    char remedy[TAG_SIZE];
    snprintf(reason, sizeof reason, "%s: %s", qd_problem_code(problem), qd_problem_detail(problem));
    qd_text_clean(reason);
    format_remedy(remedy, json_object_get(problem, "remedy"));
    outcome tags = { .error = reason,
                     .remedy = *remedy ? remedy : NULL,
                     .report = json_string_value(json_object_get(problem, "report_uri")) };
    return tag_outcome(mlflow, version, tags, error);
}

static bool is_worth_retrying(qd_code code)
{
    return code == QD_ERR_UNAVAILABLE || code == QD_ERR_STORAGE_FULL || code == QD_ERR_INTERNAL ||
           code == QD_ERR_UNAUTHORIZED;
}

/* The job's result once the version has its tags; NULL to try again. */
static json_t *try_version(const qd_registry *registry, qd_attempt *attempt, const json_t *version,
                           bool *failed, qd_error *error)
{
    qd_mlflow mlflow = qd_registry_mlflow(registry, attempt);
    json_auto_t *problem = NULL;
    json_auto_t *result = qd_quantize_version(registry, attempt, version, &problem, error);
    if (result) {
        char label[QD_LABEL_SIZE];
        qd_version_label(label, result);
        qd_text_clean(label);
        return tag_outcome(&mlflow, version, (outcome){ .result = label }, error)
                   ? json_pack("{ss}", "result", label)
                   : NULL;
    }
    bool is_last = (uint64_t)qd_attempt_job(attempt)->attempts >= registry->config->mlflow_attempts;
    if (qd_attempt_is_cancelled(attempt) || (is_worth_retrying(error->code) && !is_last))
        return NULL;
    if (!problem)
        problem = qd_problem_from_error(error);
    *failed = problem && tag_failure(&mlflow, version, problem, error);
    return *failed ? json_incref(problem) : NULL;
}

json_t *qd_run_version(void *user, qd_attempt *attempt, bool *failed, qd_error *error)
{
    const qd_registry *registry = user;
    const qd_job *job = qd_attempt_job(attempt);
    qd_mlflow mlflow = qd_registry_mlflow(registry, attempt);
    json_auto_t *version = qd_registry_read_version(&mlflow, job, error);
    bool needs_no_work =
        version ? !qd_registry_takes_version(registry, version) : error->code == QD_ERR_NOT_FOUND;
    if (needs_no_work)
        return json_object();
    json_t *result = version ? try_version(registry, attempt, version, failed, error) : NULL;
    if (result || qd_clock_now() - job->created_at < GIVE_UP_MILLISECONDS)
        return result;
    *failed = true;
    return qd_problem_from_error(error);
}

void qd_abandon_version(void *user, qd_attempt *attempt, const json_t *problem)
{
    qd_error error; /* if the tags cannot be set, the search offers the version again */
    qd_mlflow mlflow = qd_registry_mlflow(user, attempt);
    json_auto_t *version = qd_registry_read_version(&mlflow, qd_attempt_job(attempt), &error);
    if (version && qd_registry_takes_version(user, version))
        tag_failure(&mlflow, version, problem, &error);
}
