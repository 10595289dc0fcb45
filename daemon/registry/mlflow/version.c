#include "daemon/registry/mlflow/version.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/hash.h"
#include "daemon/base/json.h"
#include "daemon/registry/mlflow/api.h"

const char *qd_version_tag(const json_t *version, const char *key)
{
    size_t i;
    json_t *tag;
    json_array_foreach (json_object_get(version, "tags"), i, tag)
        if (strcmp(qd_json_text(tag, "key"), key) == 0)
            return qd_json_text(tag, "value");
    return NULL;
}

void qd_version_label(char label[QD_LABEL_SIZE], const json_t *version)
{
    snprintf(label, QD_LABEL_SIZE, "%.1050s/%.20s", qd_json_text(version, "name"),
             qd_json_text(version, "version"));
}

/* A model that is deleted and made again counts its versions from 1: hence the creation time. */
bool qd_version_digest(char digest[QD_ID_SIZE], const json_t *version, const char *extra,
                       qd_error *error)
{
    char label[QD_LABEL_SIZE];
    char *text;
    qd_version_label(label, version);
    int length =
        asprintf(&text, "%" PRId64 " %zu %s %s", qd_mlflow_number(version, "creation_timestamp"),
                 strlen(label), label, extra);
    if (length < 0)
        return qd_fail_memory(error);
    bool hashed = qd_hash_text(digest, QD_ID_SIZE, text, error);
    free(text);
    return hashed;
}
