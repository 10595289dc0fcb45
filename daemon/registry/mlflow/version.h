/* A model version, as the JSON object that MLflow answers with. */
#ifndef QD_REGISTRY_MLFLOW_VERSION_H
#define QD_REGISTRY_MLFLOW_VERSION_H

#include "daemon/base/error.h"
#include "daemon/base/id.h"

/* NULL when the version has no such tag. */
const char *qd_version_tag(const json_t *version, const char *key);

/* "NAME/VERSION". MLflow's names have at most 256 characters, of up to four bytes. */
enum { QD_LABEL_SIZE = 1100 };
void qd_version_label(char label[QD_LABEL_SIZE], const json_t *version);

/* A hash of `extra` and the version's identity, as 32 hexadecimal digits. It differs from that of
 * a deleted version with the same name and number. */
bool qd_version_digest(char digest[QD_ID_SIZE], const json_t *version, const char *extra,
                       qd_error *error);

#endif
