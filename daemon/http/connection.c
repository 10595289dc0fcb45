#include "daemon/http/connection.h"

#include <math.h>
#include <poll.h>

#include "daemon/base/clock.h"
#include "daemon/http/state.h"

enum { SLOWEST_BYTES_PER_SECOND = 1024 };

void qd_connection_extend(qd_connection *connection)
{
    connection->deadline =
        qd_clock_steady() + (double)connection->server->setup.config->client_timeout;
}

/* The kernel's buffers hold megabytes of a reply, so only its count shows what the client took. */
static uint64_t traffic_of(const qd_connection *connection)
{
    uint64_t counted = qd_socket_traffic(connection->socket);
    const qd_request *request = connection->request;
    return counted ? counted : request->received + request->body.position;
}

bool qd_connection_keeps_moving(qd_connection *connection)
{
    if (!connection->request)
        return false;
    uint64_t least =
        connection->server->setup.config->client_timeout * SLOWEST_BYTES_PER_SECOND / 1000;
    uint64_t before = connection->traffic;
    connection->traffic = traffic_of(connection);
    return connection->traffic - before >= least;
}

void qd_connection_cut_off(qd_connection *connection)
{
    shutdown(connection->socket, SHUT_RDWR);
    connection->deadline = INFINITY;
}

bool qd_connection_has_hung_up(const qd_connection *connection)
{
    struct pollfd probe = { .fd = connection->socket, .events = POLLRDHUP };
    return poll(&probe, 1, 0) > 0;
}
