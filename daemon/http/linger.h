/* Lets a client finish sending a body that we refused unread.
 *
 * Closing a socket with unread bytes resets the connection, and a client that writes its whole
 * request before it reads then never sees the reply. So the socket stays open for a while, and
 * what arrives is dropped. */
#ifndef QD_HTTP_LINGER_H
#define QD_HTTP_LINGER_H

#include <sys/queue.h>
#include <uv.h>

typedef struct qd_lingering {
    uv_loop_t *loop;
    double timeout;
    LIST_HEAD(, qd_lingerer) sockets;
    size_t count;
} qd_lingering;

/* The caller still closes its own descriptor. */
void qd_linger_add(qd_lingering *lingering, int socket);

/* Closes the sockets whose time is up at the steady moment `now`. */
void qd_linger_expire(qd_lingering *lingering, double now);

#endif
