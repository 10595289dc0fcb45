/* An HTTP client that is bound to one address, the one that the daemon was started with.
 *
 * A call gives a path below that address and nothing else, so no request or model can send it, or
 * its credentials, elsewhere. It follows no redirect, uses no proxy, and puts no credential in an
 * error. Calls block, may come from any thread, and end when the server is silent for too long. */
#ifndef QD_REMOTE_REMOTE_H
#define QD_REMOTE_REMOTE_H

#include "daemon/base/error.h"

typedef struct qd_remote qd_remote;

/* Strings are copied. All but the first two may be NULL. */
typedef struct qd_remote_setup {
    const char *name; /* for messages, such as "MLflow" */
    const char *url;  /* may hold a user and a password */
    const char *ca_file;
    const char *user, *password; /* Basic credentials */
    const char *token;           /* a bearer token */
} qd_remote_setup;

/* Call it only on the thread that starts the daemon. It connects to nothing yet. */
qd_remote *qd_remote_open(const qd_remote_setup *setup, qd_error *error);
/* Takes NULL. */
void qd_remote_close(qd_remote *remote);

const char *qd_remote_name(const qd_remote *remote);
/* Without credentials or a final slash. */
const char *qd_remote_url(const qd_remote *remote);

/* Names and values in turn. A pair with a NULL value is left out. */
#define QD_PAIRS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Lets a caller give up on a call; asked at least once a second. */
typedef struct qd_cancel {
    bool (*is_wanted)(const void *user);
    const void *user;
} qd_cancel;

typedef struct qd_call {
    const char *method;
    const char *path;           /* starts with '/'; escaped here, as the query is */
    const char *const *query;   /* optional: QD_PAIRS */
    const char *const *headers; /* optional: QD_PAIRS, with no line breaks */
    const char *wanted_header;  /* optional: the name of a header to keep from the answer */

    const char *type; /* of the body; NULL when there is none */
    const qp_bytes *pieces;
    size_t count;

    const int *sink;   /* optional: a descriptor that takes the body of a 200 */
    uint64_t max_size; /* of a 200's body, or 0 for 64 MiB; past it, QD_ERR_TOO_LARGE */

    long silence_seconds; /* after which the call fails */
    qd_cancel cancel;
} qd_call;

/* Why a call got no answer. */
typedef enum qd_outage {
    QD_NO_OUTAGE, /* it got one, or the fault was on our side */
    QD_DROPPED,   /* the connection was refused, or broke */
    QD_SILENT,    /* the server took too long to connect, or to move a byte */
} qd_outage;

typedef struct qd_answer {
    long status;
    char *text;       /* the body, unless the sink took it, and a NUL; the caller frees it */
    uint64_t size;    /* of the body */
    char header[128]; /* the value of the call's `wanted_header`, or "" */
    qd_outage outage;
} qd_answer;

/* The URL that the call goes to, for the caller to free; NULL when out of memory. */
char *qd_call_url(const qd_remote *remote, const qd_call *call);

/* True for a whole answer of any status. QD_ERR_UNAVAILABLE when none came. After an outage, the
 * next call uses a new connection. */
bool qd_remote_call(qd_remote *remote, const qd_call *call, qd_answer *answer, qd_error *error);

#endif
