/* Which versions are to be quantized, and how each gets exactly one job. */
#ifndef QD_REGISTRY_OFFER_H
#define QD_REGISTRY_OFFER_H

#include "daemon/registry/registry.h"

/* Whether --mlflow-models matches this name. */
bool qd_registry_takes_model(const qd_registry *registry, const char *name);
/* Whether a version is to be quantized, and has not been. */
bool qd_registry_takes_version(const qd_registry *registry, const json_t *version);

/* Queues a job for the version, unless one is waiting or running on any replica. */
bool qd_registry_offer_version(qd_queue *queue, const json_t *version, const char *request_id,
                               qd_error *error);

#endif
