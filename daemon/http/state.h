/* The state of the server and of a request, which is private to this folder. */
#ifndef QD_HTTP_STATE_H
#define QD_HTTP_STATE_H

#include <microhttpd.h>

#include "daemon/base/id.h"
#include "daemon/base/threads/thread.h"
#include "daemon/http/body.h"
#include "daemon/http/connection.h"
#include "daemon/http/driver.h"
#include "daemon/http/linger.h"
#include "daemon/http/server.h"
#include "daemon/http/upload.h"

enum { QD_MOST_TOPICS = 64 };

struct qd_server {
    qd_server_setup setup;
    qd_driver driver;
    char *tls_cert, *tls_key;
    char complaint[256]; /* why libmicrohttpd did not start */
    uv_timer_t sweep;
    uv_async_t wake;
    size_t open_handles;

    LIST_HEAD(, qd_connection) connections;
    qd_lingering lingering;
    size_t connection_count, request_count, upload_count;
    uint64_t sweep_count;
    bool draining, cancelled;

    uv_mutex_t topics_lock;
    struct qd_topics {
        char names[QD_MOST_TOPICS][QD_ID_SIZE];
        size_t count;
        bool all;
    } topics;
};

typedef enum qd_phase {
    QD_RECEIVING,
    QD_HANDLING, /* another thread has the request, all but the members marked as the loop's */
    QD_PARKED,   /* a long poll, between two runs of its handler */
    QD_REPLYING,
    QD_ENDED, /* but its upload may still be being written to disk */
} qd_phase;

struct qd_request {
    /* The loop's */
    qd_phase phase;
    bool suspended, woken, cancelled;

    /* Fixed before the handler runs */
    qd_server *server;
    qd_connection *connection;
    const qd_route *route;
    char id[65], method[16];
    const char *path;
    char argument[128];
    json_t *query;
    qd_upload upload;
    uint64_t received;
    bool holds_model, body_unread, may_wait;
    const char *topic;
    double began_at, received_at, watch_until;
    void (*cancel)(void *state);
    qd_task task;

    /* The handler's */
    void *state;
    void (*release)(void *state);
    double handled_from, handled_until;
    struct MHD_Response *response;
    unsigned status;
    char refusal[32]; /* the problem's code */
    char *failure;    /* and, when the fault is ours, its detail */
    qd_body body;
    uint64_t account; /* of the response's buffer: see memory.h */
};

#endif
