/* Stands for this whole folder in a build without libcurl. */
#include "daemon/registry/registry.h"

static bool refuse(qd_code code, qd_error *error)
{
    return qd_fail(error, code, "this quantd was built without libcurl, which MLflow needs");
}

bool qd_registry_open(qd_registry **registry, const qd_config *config, qd_error *error)
{
    *registry = NULL;
    return !(config->mlflow_url || config->mlflow_secret_file) ||
           refuse(QD_ERR_INVALID_OPTION, error);
}

void qd_registry_close(qd_registry *registry)
{
    (void)registry;
}

size_t qd_registry_kinds(qd_registry *registry, qd_kind kinds[QD_REGISTRY_KINDS])
{
    (void)registry, (void)kinds;
    return 0;
}

void qd_registry_start_search(qd_registry *registry, qd_queue *queue)
{
    (void)registry, (void)queue;
}

void qd_registry_stop_search(qd_registry *registry)
{
    (void)registry;
}

bool qd_registry_deliver(qd_registry *registry, qd_queue *queue, const qd_delivery *delivery,
                         const char **ignored, qd_error *error)
{
    (void)registry, (void)queue, (void)delivery;
    *ignored = NULL;
    return refuse(QD_ERR_NOT_FOUND, error);
}
