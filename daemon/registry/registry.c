/* The registry's settings, and its start and end. */
#include <stdlib.h>
#include <string.h>

#include "daemon/base/file.h"
#include "daemon/base/settings/query.h"
#include "daemon/base/threads/ticker.h"
#include "daemon/registry/event_job.h"
#include "daemon/registry/job_common.h"
#include "daemon/registry/mlflow/location.h"
#include "daemon/registry/polling.h"
#include "daemon/registry/version_job.h"

static bool read_secret(qd_registry *registry, const char *path, qd_error *error)
{
    registry->secret = qd_file_read_text(path, error);
    if (!registry->secret)
        return false;
    registry->secret[strcspn(registry->secret, "\r\n")] = '\0';
    return *registry->secret ||
           qd_fail(error, QD_ERR_INVALID_OPTION, "%s has no secret on its first line", path);
}

static bool read_options(qd_registry *registry, const char *text, qd_error *error)
{
    qd_error cause;
    registry->options = qd_query_parse(text ? text : "", &cause);
    return (registry->options && qd_query_check(registry->options, &cause)) ||
           qd_fail(error, cause.code, "--mlflow-options: %s", cause.detail);
}

static bool read_workspace(qd_registry *registry, qd_error *error)
{
    const char *name = registry->mlflow.workspace = qd_environment("MLFLOW_WORKSPACE");
    return !name || !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] ||
           qd_fail(error, QD_ERR_INVALID_OPTION,
                   "MLFLOW_WORKSPACE takes the name of one workspace, in lower-case letters, "
                   "digits and hyphens");
}

static bool configure(qd_registry *registry, const qd_config *config, qd_error *error)
{
    if (config->mlflow_artifacts && !qd_location_is_plain(config->mlflow_artifacts))
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "--mlflow-artifacts takes a relative path, such as 0/quantd");
    /* As in MLflow's own client, a password wins over a token. */
    const char *user = qd_environment("MLFLOW_TRACKING_USERNAME");
    const char *password = qd_environment("MLFLOW_TRACKING_PASSWORD");
    if (!user != !password)
        return qd_fail(
            error, QD_ERR_INVALID_OPTION,
            "set both MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or neither");
    qd_remote_setup setup = { .name = "MLflow",
                              .url = config->mlflow_url,
                              .ca_file = config->ca_file,
                              .user = user,
                              .password = password,
                              .token = user ? NULL : qd_environment("MLFLOW_TRACKING_TOKEN") };
    registry->mlflow.remote = qd_remote_open(&setup, error);
    return registry->mlflow.remote && read_workspace(registry, error) &&
           read_options(registry, config->mlflow_options, error) &&
           (!config->mlflow_secret_file ||
            read_secret(registry, config->mlflow_secret_file, error));
}

bool qd_registry_open(qd_registry **registry, const qd_config *config, qd_error *error)
{
    *registry = NULL;
    if (!config->mlflow_url)
        return !config->mlflow_secret_file ||
               qd_fail(error, QD_ERR_INVALID_OPTION, "--mlflow-secret-file needs --mlflow-url");
    qd_registry *opened = calloc(1, sizeof *opened);
    if (!opened)
        return qd_fail_memory(error);
    opened->config = config;
    if (configure(opened, config, error))
        opened->search =
            qd_ticker_start("search", config->mlflow_poll, qd_run_search, opened, error);
    if (opened->search)
        *registry = opened;
    else
        qd_registry_close(opened);
    return *registry != NULL;
}

void qd_registry_close(qd_registry *registry)
{
    if (!registry)
        return;
    qd_remote_close(registry->mlflow.remote);
    json_decref(registry->options);
    free(registry->secret);
    free(registry);
}

size_t qd_registry_kinds(qd_registry *registry, qd_kind kinds[QD_REGISTRY_KINDS])
{
    /* With one runner, a model's results come in the order of its versions. */
    kinds[0] = (qd_kind){ QD_KIND_EVENT, .runners = 1, .run = qd_run_event, .user = registry };
    kinds[1] = (qd_kind){ QD_KIND_VERSION, .runners = 1, .run = qd_run_version,
                          .abandon = qd_abandon_version, .user = registry };
    return registry ? QD_REGISTRY_KINDS : 0;
}

void qd_registry_start_search(qd_registry *registry, qd_queue *queue)
{
    if (!registry)
        return;
    registry->queue = queue;
    qd_ticker_poke(registry->search);
}

void qd_registry_stop_search(qd_registry *registry)
{
    if (!registry)
        return;
    registry->stopping = true;
    qd_ticker_stop(registry->search);
    registry->search = NULL;
}
