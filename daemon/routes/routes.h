/* The routes' handlers, and the parts of the daemon that they reach. */
#ifndef QD_ROUTES_ROUTES_H
#define QD_ROUTES_ROUTES_H

#include "daemon/http/server.h"
#include "daemon/jobs/queue.h"
#include "daemon/registry/registry.h"

/* Every request's context. */
typedef struct qd_app {
    const qd_config *config;
    qd_server *server;
    qd_pool *pool;
    qd_store store;
    qd_queue *queue;
    qd_registry *registry; /* or NULL */
    bool stopping;         /* the loop's */
} qd_app;

extern const qd_route qd_routes[];

/* rewrite.c */
qd_handler qd_prepare_rewrite, qd_handle_rewrite, qd_handle_inspect;

/* Describes a model in its reply's headers. */
void qd_reply_model_headers(qd_request *request, const json_t *summary, const char *suffix);

/* page.c */
qd_handler qd_handle_page, qd_handle_page_file;

/* jobs.c */
qd_handler qd_prepare_submission, qd_handle_submission, qd_handle_job_list;
qd_handler qd_prepare_wait, qd_handle_job, qd_handle_job_removal;

/* Finds only the jobs that /v1/jobs made. Blocks. The caller clears `job` in any case. */
bool qd_find_job(qd_request *request, const char *id, qd_job *job, qd_error *error);

/* results.c */
qd_handler qd_handle_job_model, qd_handle_job_report;

/* hooks.c */
qd_handler qd_handle_mlflow_hook;

/* service.c */
qd_handler qd_handle_health, qd_handle_readiness, qd_handle_metrics, qd_handle_openapi;

#endif
