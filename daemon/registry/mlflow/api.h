/* MLflow's REST API. Routes are relative to /api/2.0/, and file paths to its artifact store.
 *
 * A refusal fails with the nearest of our codes: QD_ERR_NOT_FOUND only when MLflow itself says that
 * the thing does not exist, and QD_ERR_UNAVAILABLE for a fault that may be transient. The caller
 * owns the JSON that is returned. */
#ifndef QD_REGISTRY_MLFLOW_API_H
#define QD_REGISTRY_MLFLOW_API_H

#include "daemon/remote/remote.h"

typedef struct qd_mlflow {
    qd_remote *remote;
    const char *workspace; /* NULL for the default one, or where there are none */
    qd_cancel cancel;
} qd_mlflow;

/* One member of the answer, which must have it; with a NULL `member`, the whole answer. */
json_t *qd_mlflow_get(const qd_mlflow *mlflow, const char *route, const char *const *query,
                      const char *member, qd_error *error);

/* The same, with a body, whose reference it takes. To create what exists is no failure. */
json_t *qd_mlflow_send(const qd_mlflow *mlflow, const char *method, const char *route, json_t *body,
                       const char *member, qd_error *error);

/* The versions that match `filter` (optional) and were created at `since` or later, newest first,
 * less those that `keep` turns down. */
json_t *qd_mlflow_search(const qd_mlflow *mlflow, const char *filter, int64_t since,
                         bool (*keep)(const void *user, const json_t *version), const void *user,
                         qd_error *error);

/* Sets a version's tag, or with a NULL value deletes it. */
bool qd_mlflow_tag(const qd_mlflow *mlflow, const json_t *version, const char *key,
                   const char *value, qd_error *error);

/* An array of { "path", "is_dir", "file_size" }, for one level; empty if there is no such folder.
 */
json_t *qd_mlflow_list(const qd_mlflow *mlflow, const char *folder, qd_error *error);

/* Writes a file, which must have the size that its listing gave, to a descriptor. */
bool qd_mlflow_download(const qd_mlflow *mlflow, const char *path, uint64_t size, int descriptor,
                        qd_error *error);

bool qd_mlflow_upload(const qd_mlflow *mlflow, const char *folder, const char *name,
                      const qp_bytes *pieces, size_t count, qd_error *error);

/* A 64-bit member, which JSON may write as a number or as a string; 0 when absent. */
int64_t qd_mlflow_number(const json_t *object, const char *key);

#endif
