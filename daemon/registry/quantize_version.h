/* From a source version to its registered result: fetch, rewrite, upload, register.
 *
 * An attempt may be repeated, and MLflow has no way to register a version only if it is new. So a
 * result is tagged with a digest of what it was made from, and we search for that tag before we
 * rewrite and again just before we register. */
#ifndef QD_REGISTRY_QUANTIZE_VERSION_H
#define QD_REGISTRY_QUANTIZE_VERSION_H

#include "daemon/registry/registry.h"

/* Returns the version's result, which it makes and registers unless that has been done. Otherwise
 * returns NULL with `error` filled; if the library refused the model, `*refusal` is its problem,
 * with "report_uri" in place of "report". */
json_t *qd_quantize_version(const qd_registry *registry, qd_attempt *attempt, const json_t *version,
                            json_t **refusal, qd_error *error);

#endif
