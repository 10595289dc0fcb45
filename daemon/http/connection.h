/* A client's connection, and the deadline by which it must have moved some bytes. */
#ifndef QD_HTTP_CONNECTION_H
#define QD_HTTP_CONNECTION_H

#include <microhttpd.h>

#include "daemon/http/server.h"

typedef struct qd_connection {
    LIST_ENTRY(qd_connection) link;
    qd_server *server;
    struct MHD_Connection *handle;
    int socket;
    char client[INET6_ADDRSTRLEN];
    char *target; /* the latest request line's, as it was sent */
    qd_request *request;
    bool over_limit; /* beyond --max-connections */
    double deadline;
    uint64_t traffic; /* bytes moved when the deadline was last checked */
} qd_connection;

/* Gives the client another --client-timeout. */
void qd_connection_extend(qd_connection *connection);

/* Whether its request has moved enough bytes since the last call to deserve more time. */
bool qd_connection_keeps_moving(qd_connection *connection);

bool qd_connection_has_hung_up(const qd_connection *connection);

/* Shuts the socket down, upon which libmicrohttpd ends the connection. */
void qd_connection_cut_off(qd_connection *connection);

#endif
