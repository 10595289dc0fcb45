/* The routes' handlers, and the parts of the daemon that they reach. */
#ifndef QD_ROUTES_ROUTES_H
#define QD_ROUTES_ROUTES_H

#include "daemon/http/server.h"
#include "daemon/jobs/queue.h"

/* Every request's context. */
typedef struct qd_app {
    const qd_config *config;
    qd_server *server;
    qd_pool *pool;
    qd_store store;
    qd_queue *queue;
    bool stopping; /* the loop's */
} qd_app;

extern const qd_route qd_routes[];

/* rewrite.c */
qd_handler qd_prepare_rewrite, qd_handle_rewrite, qd_handle_inspect;

/* Describes a model in its reply's headers. */
void qd_reply_model_headers(qd_request *request, const json_t *summary, const char *suffix);

/* page.c */
qd_handler qd_handle_page, qd_handle_page_file;

/* service.c */
qd_handler qd_handle_health, qd_handle_readiness, qd_handle_metrics, qd_handle_openapi;

#endif
