/* Lays out the result of a rewrite as an MLflow model, in the server's artifact store. */
#ifndef QD_REGISTRY_MLFLOW_RESULT_H
#define QD_REGISTRY_MLFLOW_RESULT_H

#include "daemon/registry/mlflow/source.h"

/* Writes the same files each time, so it is safe to repeat. */
bool qd_result_upload(const qd_mlflow *mlflow, const qd_config *config, const char *folder,
                      qp_job *job, const qd_source *source, qd_error *error);

#endif
