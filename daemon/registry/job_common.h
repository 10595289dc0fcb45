/* What the registry's two kinds of job have in common: each is about one model version. */
#ifndef QD_REGISTRY_JOB_COMMON_H
#define QD_REGISTRY_JOB_COMMON_H

#include "daemon/registry/state.h"

/* Stored in records: these never change. A job's options are the version's "name" and "version",
 * and what tells it from another of that name and number: "source_hash" for an event, and
 * "created" for a version. */
#define QD_KIND_EVENT "mlflow-event"
#define QD_KIND_VERSION "mlflow-version"

/* The registry's MLflow server, with calls that end when the attempt is cancelled. */
qd_mlflow qd_registry_mlflow(const qd_registry *registry, const qd_attempt *attempt);

/* The version that a job names, as it is now; QD_ERR_NOT_FOUND when it is gone. */
json_t *qd_registry_read_version(const qd_mlflow *mlflow, const qd_job *job, qd_error *error);

#endif
