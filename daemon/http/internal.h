/* What server.c (connections), request.c (a request's course) and reply.c share. */
#ifndef QD_HTTP_INTERNAL_H
#define QD_HTTP_INTERNAL_H

#include <microhttpd.h>

#include "daemon/base/text.h"
#include "daemon/http/body.h"
#include "daemon/http/linger.h"
#include "daemon/http/server.h"
#include "daemon/http/upload.h"

enum { QD_MOST_TOPICS = 64 };

typedef struct qd_connection {
    LIST_ENTRY(qd_connection) link;
    qd_server *server;
    struct MHD_Connection *handle;
    int socket;
    char client[INET6_ADDRSTRLEN];
    char *target; /* the latest request line's, as it was sent */
    qd_request *request;
    bool surplus; /* beyond --max-connections */
    double deadline;
    uint64_t traffic; /* bytes moved when the deadline was last checked */
} qd_connection;

struct qd_server {
    qd_server_setup setup;
    struct MHD_Daemon *daemon;
    char *tls_cert, *tls_key;
    char complaint[256]; /* why libmicrohttpd did not start */
    uv_poll_t poll;
    uv_idle_t run_soon;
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
    QD_HANDLING, /* another thread has the request: the loop keeps to the members marked below */
    QD_PARKED,   /* a long poll, between two runs of its handler */
    QD_REPLYING,
    QD_ENDED, /* but the disk may still be at its upload */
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
};

/* server.c */
void qd_server_run_soon(qd_server *server);
void qd_connection_extend(qd_connection *connection);

/* request.c */
qd_request *qd_request_begin(qd_connection *connection, const char *method);
/* Takes the next bytes of the body; with none, goes on to the handler. False drops the connection.
 */
bool qd_request_advance(qd_request *request, const char *data, size_t size);
bool qd_request_send(qd_request *request);
void qd_request_wake(qd_request *request);
void qd_request_cancel(qd_request *request);
void qd_request_end(qd_request *request, bool completed);

/* admit.c: finds the route and checks the headers; a request that may not go on gets a reply. */
void qd_request_admit(qd_request *request, char *target, uint64_t declared_size);
bool qd_request_check_size(const qd_request *request, uint64_t size, qd_error *error);

#endif
