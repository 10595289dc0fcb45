/* What the registry's files share. */
#ifndef QD_REGISTRY_INTERNAL_H
#define QD_REGISTRY_INTERNAL_H

#include "daemon/base/threads.h"
#include "daemon/registry/mlflow.h"
#include "daemon/registry/registry.h"

/* Stored in records: these never change. The options are "name" and "version", and for a version's
 * job "created". */
#define QD_KIND_EVENT "mlflow-event"
#define QD_KIND_VERSION "mlflow-version"

/* On a source version */
#define QD_TAG_OPTIONS "quantd.options"
#define QD_TAG_STATE "quantd.state"
#define QD_TAG_RESULT "quantd.result"
#define QD_TAG_ERROR "quantd.error"
#define QD_TAG_STAMP "quantd.stamp" /* its creation time, which a copy of it does not share */
/* On a result */
#define QD_TAG_SOURCE "quantd.source"
#define QD_TAG_DIGEST "quantd.digest" /* of the source's identity and the options */
#define QD_TAG_SUMMARY "quantd.summary"

struct qd_registry {
    const qd_config *config;
    qd_remote *remote;
    char *secret;    /* NULL: there is no webhook */
    json_t *options; /* a query; never changed once open */

    qd_ticker *search;
    qd_queue *_Atomic queue; /* NULL until the search may begin */
    atomic_bool stopping;
};

/* The server, for calls that end when the attempt is cancelled. */
qd_mlflow qd_registry_server(const qd_registry *registry, const qd_attempt *attempt);

/* The version that a job names, as it is now; QD_ERR_NOT_FOUND when it is gone. */
json_t *qd_registry_read_version(const qd_mlflow *mlflow, const qd_job *job, qd_error *error);

/* Where a function takes `user`, that is the registry. */

/* offer.c */

/* Whether --mlflow-models takes this name. */
bool qd_registry_takes_model(const qd_registry *registry, const char *name);
/* Whether a version is to be quantized, and has not been. */
bool qd_registry_takes_version(const qd_registry *registry, const json_t *version);
/* 32 hexadecimal digits that stand for one version, whatever had its name before, and `extra`. */
bool qd_version_digest(char digest[QD_ID_SIZE], const json_t *version, const char *extra,
                       qd_error *error);

json_t *qd_run_event(void *user, qd_attempt *attempt, bool *failed, qd_error *error);
void qd_run_search(void *user);

/* version.c */
json_t *qd_run_version(void *user, qd_attempt *attempt, bool *failed, qd_error *error);
void qd_abandon_version(void *user, qd_attempt *attempt, const json_t *problem);

/* quantize.c */

/* Sees to it that a version has its result, and returns that version. Otherwise returns NULL with
 * `error` filled; if the library refused the model, `*refusal` is its problem too. */
json_t *qd_quantize_version(const qd_registry *registry, qd_attempt *attempt, const json_t *version,
                            json_t **refusal, qd_error *error);

#endif
