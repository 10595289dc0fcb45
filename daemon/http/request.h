/* What a route's handler sees of a request. reply.h has the ways to answer it.
 *
 * A handler runs once the whole body has arrived, on the thread that its route names, and has the
 * request to itself until it returns. What the functions below return lives until its reply has
 * been sent. */
#ifndef QD_HTTP_REQUEST_H
#define QD_HTTP_REQUEST_H

#include "daemon/base/error.h"

typedef struct qd_request qd_request;
typedef void qd_handler(qd_request *request);

/* The thread that runs a handler. */
typedef enum qd_runs_on {
    QD_ON_LOOP,   /* the event loop's, which must not block */
    QD_ON_WORKER, /* one of the worker pool, for rewrites */
    QD_ON_STORE,  /* one that may wait for the disk or the network */
} qd_runs_on;

typedef struct qd_route {
    const char *method;
    const char *path; /* one segment may be "{name}", or all the last ones "{path}" */
    qd_handler *handle;
    qd_runs_on runs_on;
    bool takes_model; /* its body may be as large as --max-upload */
    bool is_public;   /* it needs no token, and any site may call it */

    /* Optional. Runs on the loop before the body is read; a reply from here ends the request. */
    qd_handler *prepare;
} qd_route;

/* The `context` of qd_server_setup. */
void *qd_request_context(const qd_request *request);
const char *qd_request_id(const qd_request *request);
/* The segment that stood for "{name}". */
const char *qd_request_path_parameter(const qd_request *request);
/* NULL when absent. */
const char *qd_request_header(const qd_request *request, const char *name);
/* See daemon/base/settings/query.h. */
json_t *qd_request_query(const qd_request *request);
qp_bytes qd_request_body(const qd_request *request);
/* Frees the body early, for a handler that has no more use for it. */
void qd_request_drop_body(qd_request *request);

/* Gives the request something to own. `release` is called after the reply, on any thread. `cancel`
 * is optional, and only `prepare` may give one. It is called on the loop, perhaps while the handler
 * runs, when the client has left or the daemon must stop. */
void qd_request_attach(qd_request *request, void *state, void (*release)(void *state),
                       void (*cancel)(void *state));
void *qd_request_state(const qd_request *request);

/* Long polling. After `prepare` has called qd_request_watch, a handler for which
 * qd_request_may_wait is true may return without a reply. It is called again when qd_server_wake
 * names the topic, or when the time is up. The topic is borrowed. */
void qd_request_watch(qd_request *request, const char *topic, double milliseconds);
bool qd_request_may_wait(const qd_request *request);

#endif
