/* Reads YAML that someone else wrote, in time and memory in proportion to its size. */
#ifndef QD_REGISTRY_MLFLOW_YAML_H
#define QD_REGISTRY_MLFLOW_YAML_H

#include "daemon/base/error.h"

/* The first document, which must be a mapping, for the caller to own. Every scalar is a string, and
 * an alias is null. `name` serves the error message. */
json_t *qd_yaml_parse(qp_bytes text, const char *name, qd_error *error);

#endif
