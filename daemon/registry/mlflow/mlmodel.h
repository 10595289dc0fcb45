/* The MLmodel file of a result. */
#ifndef QD_REGISTRY_MLFLOW_MLMODEL_H
#define QD_REGISTRY_MLFLOW_MLMODEL_H

#include "daemon/registry/mlflow/bundle.h"

#define QD_FILE_REPORT "report.json"
#define QD_FOLDER_SAVED_MODEL "tfmodel"

/* `model` is the result's file or folder. `signature` is the report's, and NULL unless the result
 * is a SavedModel. `side_files` are the source's. The caller frees the text; NULL when out of
 * memory. */
char *qd_mlmodel_write(const char *model, const json_t *signature, const qd_bundle *side_files);

#endif
