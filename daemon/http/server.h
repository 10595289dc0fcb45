/* An HTTP server on the libuv loop. It knows no endpoint: see request.h for routes and handlers.
 * Every call belongs to the loop's thread, except qd_server_wake. */
#ifndef QD_HTTP_SERVER_H
#define QD_HTTP_SERVER_H

#include "daemon/base/settings/config.h"
#include "daemon/base/threads/io_pool.h"
#include "daemon/base/threads/thread.h"
#include "daemon/http/access.h"
#include "daemon/http/request.h"
#include "daemon/http/socket.h"

typedef struct qd_server qd_server;

/* What the pointers name must outlive the server. */
typedef struct qd_server_setup {
    const qd_config *config;
    qd_access *access;
    qd_io_pool *disk;       /* spools uploads, and frees large requests */
    const qd_route *routes; /* ends with a NULL method */
    void *context;
    /* Starts a handler on a thread other than the loop's. */
    void (*dispatch)(void *context, qd_runs_on runs_on, qd_task *task);
} qd_server_setup;

/* Takes the listener's socket. */
qd_server *qd_server_start(uv_loop_t *loop, qd_socket *listener, const qd_server_setup *setup,
                           qd_error *error);

/* Runs again the handlers that watch `topic`, or with NULL every one that watches. */
void qd_server_wake(qd_server *server, const char *topic);

/* Refuses new models, and ends long polls. */
void qd_server_drain(qd_server *server);
/* Cancels the handlers at work, and cuts off every other request. */
void qd_server_cancel(qd_server *server);
bool qd_server_is_idle(const qd_server *server);
/* The server must be idle. The loop must run once more to free it. Takes NULL. */
void qd_server_stop(qd_server *server);

#endif
