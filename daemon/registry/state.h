/* The registry's state, for the files of this folder alone. */
#ifndef QD_REGISTRY_STATE_H
#define QD_REGISTRY_STATE_H

#include <stdatomic.h>

#include "daemon/base/threads/ticker.h"
#include "daemon/registry/mlflow/api.h"
#include "daemon/registry/registry.h"

struct qd_registry {
    const qd_config *config;
    qd_mlflow mlflow; /* with no way to cancel a call */
    char *secret;     /* NULL: there is no webhook */
    json_t *options;  /* --mlflow-options, as a query; never changed once open */

    qd_ticker *search;
    qd_queue *_Atomic queue; /* NULL until the search may begin */
    atomic_bool stopping;
};

#endif
