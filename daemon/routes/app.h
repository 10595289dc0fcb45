/* The parts of the daemon that handlers reach: the context of every request. */
#ifndef QD_ROUTES_APP_H
#define QD_ROUTES_APP_H

#include "daemon/http/reply.h"
#include "daemon/http/server.h"
#include "daemon/jobs/queue.h"
#include "daemon/registry/registry.h"

typedef struct qd_app {
    const qd_config *config;
    qd_server *server;
    qd_pool *pool;
    qd_store store;
    qd_queue *queue;
    qd_registry *registry; /* or NULL */
    bool stopping;         /* only for the loop's thread */
} qd_app;

#endif
