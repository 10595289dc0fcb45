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
    char start_error[256]; /* why libmicrohttpd did not start */
    uv_timer_t check_timer;
    uv_async_t wake;
    size_t open_handles;

    LIST_HEAD(, qd_connection) connections;
    qd_lingering lingering;
    size_t connection_count, request_count, upload_count;
    uint64_t check_count;
    bool draining, cancelled;

    /* The long polls to wake, which other threads add to */
    uv_mutex_t topics_lock;
    struct qd_topics {
        char names[QD_MOST_TOPICS][QD_ID_SIZE];
        size_t count;
        bool all;
    } topics;
};

typedef enum qd_phase {
    QD_RECEIVING,
    QD_HANDLING, /* another thread owns the request, except for the loop's members */
    QD_PARKED,   /* a long poll, between two runs of its handler */
    QD_REPLYING,
    QD_ENDED, /* but its upload may still be being written to disk */
} qd_phase;

struct qd_request {
    /* Only for the loop's thread */
    qd_phase phase;
    bool suspended, cancelled;
    bool woken; /* since its handler was last dispatched */

    /* Fixed before the handler runs */
    qd_server *server;
    qd_connection *connection;
    const qd_route *route;
    char id[65], method[16];
    const char *path;
    char path_parameter[128];
    json_t *query;
    qd_upload upload;
    uint64_t received;
    bool holds_model; /* it counts towards --max-uploads */
    bool body_unread; /* it was refused from its headers, and the client has more to send */
    bool may_wait;
    const char *topic; /* of a long poll */
    double began_at, received_at, watch_until;
    void (*cancel)(void *state);
    qd_task task;

    /* Set by the handler */
    void *state;
    void (*release)(void *state);
    double handled_from, handled_until;
    struct MHD_Response *response;
    unsigned status;       /* 0 until there is a reply */
    char problem_code[32]; /* for the log; "" unless the reply is a problem */
    char *problem_detail;  /* for the log; NULL unless the status is 5xx */
    qd_body body;
    uint64_t account; /* of the response's buffer: see memory.h */
};

#endif
