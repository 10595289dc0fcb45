#include "daemon/http/socket.h"

#include <arpa/inet.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/text.h"

enum { HOST_SIZE = 256, HIGHEST_PORT = 65535 };

static bool split_address(const char *where, char host[HOST_SIZE], const char **port)
{
    const char *colon = strrchr(where, ':');
    *port = colon ? colon + 1 : where;
    if (!colon || colon == where) {
        qd_text_copy(host, HOST_SIZE, colon ? "0.0.0.0" : "127.0.0.1");
    } else {
        int brackets = where[0] == '[' && colon[-1] == ']';
        snprintf(host, HOST_SIZE, "%.*s", (int)(colon - where) - 2 * brackets, where + brackets);
    }
    return **port && !(*port)[strspn(*port, "0123456789")] &&
           strtoul(*port, NULL, 10) <= HIGHEST_PORT;
}

void qd_address_format(char text[INET6_ADDRSTRLEN], const struct sockaddr *address)
{
    const void *number = address->sa_family == AF_INET6
                             ? (const void *)&((const struct sockaddr_in6 *)address)->sin6_addr
                             : (const void *)&((const struct sockaddr_in *)address)->sin_addr;
    if (!inet_ntop(address->sa_family, number, text, INET6_ADDRSTRLEN))
        *text = '\0';
}

static bool describe(qd_socket *listener)
{
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } bound = { .six = { 0 } };
    socklen_t size = sizeof bound;
    if (getsockname(listener->descriptor, &bound.any, &size) != 0)
        return false;
    char host[INET6_ADDRSTRLEN];
    qd_address_format(host, &bound.any);
    bool six = bound.any.sa_family == AF_INET6;
    listener->port = ntohs(six ? bound.six.sin6_port : bound.four.sin_port);
    listener->loopback = qd_text_starts(host, "127.") || strcmp(host, "::1") == 0;
    snprintf(listener->address, sizeof listener->address, six ? "[%s]:%u" : "%s:%u", host,
             listener->port);
    return true;
}

static bool bind_to(qd_socket *listener, const struct addrinfo *address)
{
    int on = 1;
    listener->descriptor =
        socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return listener->descriptor >= 0 &&
           setsockopt(listener->descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
           bind(listener->descriptor, address->ai_addr, address->ai_addrlen) == 0 &&
           listen(listener->descriptor, SOMAXCONN) == 0 && describe(listener);
}

bool qd_socket_listen(qd_socket *listener, const char *where, qd_error *error)
{
    *listener = (qd_socket){ .descriptor = -1 };
    char host[HOST_SIZE];
    const char *port;
    if (!split_address(where, host, &port))
        return qd_fail(error, QD_ERR_INVALID_OPTION,
                       "--listen takes HOST:PORT, such as 127.0.0.1:8421, not \"%s\"", where);

    listener->port_was_picked = strtoul(port, NULL, 10) == 0;

    struct addrinfo *found;
    int failure = getaddrinfo(host, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
    if (failure)
        return qd_fail(error, QD_ERR_INVALID_OPTION, "--listen: cannot find \"%s\": %s", host,
                       gai_strerror(failure));
    /* Of a name's addresses, IPv4 is the one that every client tries. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    bool bound = bind_to(listener, chosen->ai_family == AF_INET ? chosen : found) ||
                 qd_fail_system(error, "cannot listen on %s (--listen)", where);
    freeaddrinfo(found);
    return bound;
}

void qd_socket_close(qd_socket *listener)
{
    if (listener->descriptor >= 0)
        close(listener->descriptor);
    listener->descriptor = -1;
}

uint64_t qd_socket_traffic(int descriptor)
{
    struct tcp_info info = { 0 };
    socklen_t size = sizeof info;
    getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size);
    return info.tcpi_bytes_acked + info.tcpi_bytes_received;
}
