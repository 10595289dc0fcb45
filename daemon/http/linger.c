#include "daemon/http/linger.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/clock.h"

enum { MOST_LINGERING = 1024, DROP_SIZE = 1 << 16, DROPS_PER_TURN = 16 };

typedef struct qd_lingerer {
    uv_poll_t poll;
    LIST_ENTRY(qd_lingerer) link;
    qd_lingering *owner;
    int socket;
    double deadline;
} qd_lingerer;

static void free_lingerer(uv_handle_t *handle)
{
    qd_lingerer *lingerer = handle->data;
    close(lingerer->socket);
    free(lingerer);
}

static void end(qd_lingerer *lingerer)
{
    LIST_REMOVE(lingerer, link);
    lingerer->owner->count--;
    uv_close((uv_handle_t *)&lingerer->poll, free_lingerer);
}

static void drop_input(uv_poll_t *poll, int status, int events)
{
    (void)events;
    qd_lingerer *lingerer = poll->data;
    char dropped[DROP_SIZE];
    ssize_t size = 1;
    for (int i = 0; i < DROPS_PER_TURN && size > 0; i++)
        size = recv(lingerer->socket, dropped, sizeof dropped, MSG_DONTWAIT);
    if (status < 0 || size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
        end(lingerer);
}

void qd_linger_add(qd_lingering *lingering, int socket)
{
    qd_lingerer *lingerer = lingering->count < MOST_LINGERING ? malloc(sizeof *lingerer) : NULL;
    if (!lingerer)
        return;
    *lingerer = (qd_lingerer){
        .owner = lingering,
        .socket = fcntl(socket, F_DUPFD_CLOEXEC, 0),
        .deadline = qd_clock_steady() + lingering->timeout,
    };
    if (lingerer->socket < 0 || uv_poll_init(lingering->loop, &lingerer->poll, lingerer->socket)) {
        if (lingerer->socket >= 0)
            close(lingerer->socket);
        free(lingerer);
        return;
    }
    lingerer->poll.data = lingerer;
    LIST_INSERT_HEAD(&lingering->sockets, lingerer, link);
    lingering->count++;
    uv_poll_start(&lingerer->poll, UV_READABLE, drop_input);
}

void qd_linger_expire(qd_lingering *lingering, double now)
{
    for (qd_lingerer *next = LIST_FIRST(&lingering->sockets); next;) {
        qd_lingerer *lingerer = next;
        next = LIST_NEXT(next, link);
        if (lingerer->deadline <= now)
            end(lingerer);
    }
}
