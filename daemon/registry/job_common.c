#include "daemon/registry/job_common.h"

#include "daemon/base/json.h"

static bool is_cancelled(const void *attempt)
{
    return qd_attempt_is_cancelled(attempt);
}

qd_mlflow qd_registry_mlflow(const qd_registry *registry, const qd_attempt *attempt)
{
    qd_mlflow mlflow = registry->mlflow;
    mlflow.cancel = (qd_cancel){ is_cancelled, attempt };
    return mlflow;
}

json_t *qd_registry_read_version(const qd_mlflow *mlflow, const qd_job *job, qd_error *error)
{
    json_auto_t *names = json_loads(job->options, 0, NULL);
    if (!names) {
        qd_fail_memory(error);
        return NULL;
    }
    json_auto_t *version = qd_mlflow_get(
        mlflow, "mlflow/model-versions/get",
        QD_PAIRS("name", qd_json_text(names, "name"), "version", qd_json_text(names, "version")),
        "model_version", error);
    int64_t created = qd_mlflow_number(names, "created");
    if (!version || !created || created == qd_mlflow_number(version, "creation_timestamp"))
        return json_incref(version);
    qd_fail(error, QD_ERR_NOT_FOUND, "the version was deleted, and another has its name");
    return NULL;
}
