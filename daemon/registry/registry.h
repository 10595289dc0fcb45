/* Quantizes what is registered in MLflow, and registers the results.
 *
 *     webhook.c -> event_job.c -+
 *                               +-> offer.c -> version_job.c -> quantize_version.c, and the tags
 *     polling.c ----------------+
 *
 * The folder mlflow/ knows MLflow's API and file layouts, and nothing of jobs.
 *
 * An event is only a hint: all that we act on is read from the server that we were started with.
 * Each version has one job at a time, among all replicas, and that job is safe to repeat. */
#ifndef QD_REGISTRY_REGISTRY_H
#define QD_REGISTRY_REGISTRY_H

#include "daemon/jobs/queue.h"

typedef struct qd_registry qd_registry;

/* `*registry` is NULL when the configuration has no --mlflow-url. Every call below accepts that. */
bool qd_registry_open(qd_registry **registry, const qd_config *config, qd_error *error);
void qd_registry_close(qd_registry *registry);

/* Fills in the kinds of job that the queue must run, and returns how many. */
enum { QD_REGISTRY_KINDS = 2 };
size_t qd_registry_kinds(qd_registry *registry, qd_kind kinds[QD_REGISTRY_KINDS]);

/* The periodic search, which must stop before the queue does. */
void qd_registry_start_search(qd_registry *registry, qd_queue *queue);
void qd_registry_stop_search(qd_registry *registry);

/* A call of the webhook. A header that is absent is NULL. */
typedef struct qd_delivery {
    const char *id, *timestamp, *signature;
    qp_bytes body;
    const char *request_id;
} qd_delivery;

/* Checks a delivery, and returns once its job is durable. `*ignored` is NULL then, or says why the
 * event needs no job. */
bool qd_registry_deliver(qd_registry *registry, qd_queue *queue, const qd_delivery *delivery,
                         const char **ignored, qd_error *error);

#endif
