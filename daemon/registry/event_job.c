#include "daemon/registry/event_job.h"

#include <string.h>

#include "daemon/base/hash.h"
#include "daemon/base/id.h"
#include "daemon/base/json.h"
#include "daemon/registry/job_common.h"
#include "daemon/registry/mlflow/version.h"
#include "daemon/registry/offer.h"

/* An event does not say which workspace it comes from, and ours may have another version with the
 * same name and number. Their sources tell the two apart. */
static bool check_source(const json_t *event, const json_t *version, qd_error *error)
{
    char hash[QD_ID_SIZE];
    const char *expected = qd_json_text(event, "source_hash");
    return qd_hash_text(hash, sizeof hash, qd_json_text(version, "source"), error) &&
           (!*expected || strcmp(hash, expected) == 0 ||
            qd_fail(error, QD_ERR_NOT_FOUND, "the version has another source"));
}

static json_t *describe_missing(const qd_mlflow *mlflow, const json_t *event)
{
    char label[QD_LABEL_SIZE];
    qd_error error;
    qd_version_label(label, event);
    qd_fail(&error, QD_ERR_NOT_FOUND,
            "the version that an event announced, %.400s, is not in the workspace \"%s\": it has "
            "been deleted, or it is in another workspace, which needs a quantd of its own with "
            "MLFLOW_WORKSPACE set",
            label, mlflow->workspace ? mlflow->workspace : "default");
    return qd_problem_from_error(&error);
}

json_t *qd_run_event(void *user, qd_attempt *attempt, bool *failed, qd_error *error)
{
    const qd_registry *registry = user;
    const qd_job *job = qd_attempt_job(attempt);
    qd_mlflow mlflow = qd_registry_mlflow(registry, attempt);
    json_auto_t *event = json_loads(job->options, 0, NULL);
    json_auto_t *version = qd_registry_read_version(&mlflow, job, error);
    if (version && check_source(event, version, error) &&
        (!qd_registry_takes_version(registry, version) ||
         qd_registry_offer_version(qd_attempt_queue(attempt), version, job->request_id, error)))
        return json_object();

    if (error->code == QD_ERR_NOT_FOUND) {
        /* MLflow's test of a webhook announces a model of this name, which does not exist. */
        *failed = strcmp(qd_json_text(event, "name"), "example_model") != 0;
        return *failed ? describe_missing(&mlflow, event) : json_object();
    }
    /* It is safe to give up in the end, since the search will find the version. */
    *failed = (uint64_t)job->attempts >= registry->config->mlflow_attempts;
    return *failed ? qd_problem_from_error(error) : NULL;
}
