/* Files fetched from MLflow, kept one after another in a single nameless file on our disk, so
 * that no name from the server is ever used as a local path. */
#ifndef QD_REGISTRY_MLFLOW_BUNDLE_H
#define QD_REGISTRY_MLFLOW_BUNDLE_H

#include "daemon/base/file.h"
#include "daemon/base/settings/config.h"
#include "daemon/registry/mlflow/api.h"

/* All zeros is an empty one. */
typedef struct qd_bundle {
    json_t *extents; /* relative path: [offset, size] */
    uint64_t size;
    qd_content content;
} qd_bundle;

/* Which of a folder's files to fetch. Each list is optional, and ends with NULL. */
typedef struct qd_file_filter {
    const char *const *only, *const *except; /* names in the folder itself */
    uint64_t max_size;                       /* of each file; 0 for no limit of its own */
} qd_file_filter;

/* Fetches a folder and all below it. One that does not exist gives an empty bundle. Nothing is
 * downloaded if the whole is over --max-upload. Release the bundle after a failure too. */
bool qd_bundle_fetch(qd_bundle *bundle, const qd_mlflow *mlflow, const qd_config *config,
                     const char *folder, qd_file_filter filter, qd_error *error);
void qd_bundle_release(qd_bundle *bundle);

/* `data` is NULL when there is no such file. */
qp_bytes qd_bundle_file(const qd_bundle *bundle, const char *path);

#endif
