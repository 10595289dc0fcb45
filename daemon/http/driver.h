/* Runs libmicrohttpd with no thread of its own: the loop watches its epoll descriptor. */
#ifndef QD_HTTP_DRIVER_H
#define QD_HTTP_DRIVER_H

#include <microhttpd.h>
#include <uv.h>

typedef struct qd_driver {
    struct MHD_Daemon *mhd;
    uv_poll_t poll;
    uv_idle_t idle;
} qd_driver;

/* `mhd` has been set. The caller closes the two handles. */
void qd_driver_start(qd_driver *driver, uv_loop_t *loop);

/* Lets libmicrohttpd do what is ready. Not from one of its callbacks. */
void qd_driver_run(qd_driver *driver);

/* The same in the loop's next turn, for a change that its descriptor does not show. */
void qd_driver_run_soon(qd_driver *driver);

#endif
