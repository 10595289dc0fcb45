/* A version's model, fetched: finds the SavedModel among the layouts that MLflow writes. */
#ifndef QD_REGISTRY_MLFLOW_SOURCE_H
#define QD_REGISTRY_MLFLOW_SOURCE_H

#include "daemon/registry/mlflow/bundle.h"

/* Files beside MLmodel */
#define QD_FILE_RANGES "ranges.json"
#define QD_ENVIRONMENT_FILES "conda.yaml", "python_env.yaml", "requirements.txt", "constraints.txt"

/* All zeros is an empty one. */
typedef struct qd_source {
    char folder[PATH_MAX]; /* in the artifact store */
    qd_bundle notes;       /* MLmodel, and those of the files above that there are */
    qd_bundle model;
    json_t *options; /* a query: the signature and tags that MLmodel names */
} qd_source;

/* Release the source after a failure too. */
bool qd_source_fetch(qd_source *source, const qd_mlflow *mlflow, const qd_config *config,
                     const json_t *version, qd_error *error);
void qd_source_release(qd_source *source);

#endif
