/* The listening socket. It is opened before anything else, so that the rest knows its address. */
#ifndef QD_HTTP_SOCKET_H
#define QD_HTTP_SOCKET_H

#include <netinet/in.h>

#include "daemon/base/error.h"

typedef struct qd_socket {
    int descriptor; /* -1 when closed or given away */
    char address[INET6_ADDRSTRLEN + 8];
    unsigned port;
    bool port_was_picked; /* by the system, since port 0 was asked for */
    bool loopback;
} qd_socket;

/* Takes HOST:PORT, [IPV6]:PORT, :PORT for every IPv4 address, or PORT for loopback. */
bool qd_socket_listen(qd_socket *listener, const char *where, qd_error *error);
void qd_socket_close(qd_socket *listener);

/* The bytes that a connection has received or had acknowledged; 0 if the system does not say. */
uint64_t qd_socket_traffic(int descriptor);

/* An address in numbers, without its port. */
void qd_address_format(char text[INET6_ADDRSTRLEN], const struct sockaddr *address);

#endif
