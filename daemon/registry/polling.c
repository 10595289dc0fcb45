#include "daemon/registry/polling.h"

#include "daemon/base/clock.h"
#include "daemon/base/telemetry/log.h"
#include "daemon/registry/offer.h"
#include "daemon/registry/state.h"

static bool is_stopping(const void *registry)
{
    return ((const qd_registry *)registry)->stopping;
}

static bool is_taken(const void *registry, const json_t *version)
{
    return qd_registry_takes_version(registry, version);
}

void qd_run_search(void *user)
{
    const qd_registry *registry = user;
    if (!registry->queue)
        return;
    qd_error error;
    qd_mlflow mlflow = registry->mlflow;
    mlflow.cancel = (qd_cancel){ is_stopping, registry };
    int64_t since = qd_clock_now() - (int64_t)registry->config->mlflow_look_back;
    json_auto_t *versions = qd_mlflow_search(&mlflow, NULL, since, is_taken, registry, &error);
    bool offered = versions != NULL;
    /* Oldest first, so that the latest result is that of the latest source. */
    for (size_t i = json_array_size(versions); offered && !registry->stopping && i-- > 0;)
        offered =
            qd_registry_offer_version(registry->queue, json_array_get(versions, i), "", &error);
    if (!offered && !registry->stopping)
        QD_LOG(QD_WARNING, "mlflow_search_failed", QD_TEXT("detail", error.detail));
}
