/* Where a version's files are, as a path in the artifact store that our MLflow serves.
 *
 * A version's `source` is any URI that a user wrote. One that leads anywhere else is refused, never
 * fetched. */
#ifndef QD_REGISTRY_MLFLOW_LOCATION_H
#define QD_REGISTRY_MLFLOW_LOCATION_H

#include <limits.h>

#include "daemon/registry/mlflow/api.h"

/* On success the folder has files. */
bool qd_location_find(char folder[PATH_MAX], const qd_mlflow *mlflow, const json_t *version,
                      qd_error *error);

/* The folder of the experiment that `folder` is in, or else that of the default experiment. MLflow
 * grants access to files by that folder. */
void qd_location_experiment(char experiment[PATH_MAX], const char *folder);

/* The folder of a run's files, which may be empty. */
bool qd_location_of_run(char folder[PATH_MAX], const qd_mlflow *mlflow, const json_t *run,
                        qd_error *error);

/* Whether a path is relative, of modest length, and stays below the folder that it is joined to. */
bool qd_location_is_plain(const char *path);

#endif
