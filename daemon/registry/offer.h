/* Which versions get a job, and the two ways by which we learn of them: events and the search. */
#ifndef QD_REGISTRY_OFFER_H
#define QD_REGISTRY_OFFER_H

#include "daemon/registry/registry.h"

/* Whether --mlflow-models takes this name. */
bool qd_registry_takes_model(const qd_registry *registry, const char *name);
/* Whether a version is to be quantized, and has not been. */
bool qd_registry_takes_version(const qd_registry *registry, const json_t *version);

/* The function of QD_KIND_EVENT jobs, as in qd_kind. `user` is the registry. */
json_t *qd_run_event(void *user, qd_attempt *attempt, bool *failed, qd_error *error);

/* Searches once for versions whose event was lost. `user` is the registry. */
void qd_run_search(void *user);

#endif
