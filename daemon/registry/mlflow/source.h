/* Downloads a version's model, finding it among the layouts that MLflow writes, and its samples. */
#ifndef QD_REGISTRY_MLFLOW_SOURCE_H
#define QD_REGISTRY_MLFLOW_SOURCE_H

#include "daemon/registry/mlflow/bundle.h"

/* Files beside MLmodel that describe the model's Python environment. */
#define QD_ENVIRONMENT_FILES "conda.yaml", "python_env.yaml", "requirements.txt", "constraints.txt"

/* All zeros is an empty one. */
typedef struct qd_source {
    char folder[PATH_MAX]; /* in the artifact store */
    qd_bundle side_files;  /* MLmodel and the environment files, where they exist */
    qd_bundle model;
    qp_bytes onnx;   /* for the flavor onnx: the model, among whose files is its external data */
    json_t *options; /* a query: the signature and tags that MLmodel names */

    qd_bundle calibration; /* holds the bytes of `inputs` */
    qd_inputs inputs;      /* all but the model */
} qd_source;

/* Release the source after a failure too. */
bool qd_source_fetch(qd_source *source, const qd_mlflow *mlflow, const qd_config *config,
                     const json_t *version, qd_error *error);
/* After that, for a mode that may need them: the samples, validation samples and ranges. */
bool qd_source_fetch_calibration(qd_source *source, const qd_mlflow *mlflow,
                                 const qd_config *config, qd_error *error);
/* Lends the model to a job. */
void qd_source_give_model(qd_source *source, qp_job *job);
void qd_source_release(qd_source *source);

#endif
