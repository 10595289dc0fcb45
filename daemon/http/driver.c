#include "daemon/http/driver.h"

void qd_driver_run(qd_driver *driver)
{
    uv_idle_stop(&driver->idle);
    MHD_run(driver->mhd);
    MHD_UNSIGNED_LONG_LONG timeout;
    if (MHD_get_timeout(driver->mhd, &timeout) == MHD_YES && timeout == 0)
        qd_driver_run_soon(driver);
}

static void on_idle(uv_idle_t *handle)
{
    qd_driver_run(handle->data);
}

void qd_driver_run_soon(qd_driver *driver)
{
    uv_idle_start(&driver->idle, on_idle);
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)status;
    (void)events;
    qd_driver_run(handle->data);
}

void qd_driver_start(qd_driver *driver, uv_loop_t *loop)
{
    uv_poll_init(loop, &driver->poll,
                 MHD_get_daemon_info(driver->mhd, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_idle_init(loop, &driver->idle);
    driver->poll.data = driver->idle.data = driver;
    uv_poll_start(&driver->poll, UV_READABLE, on_readable);
}
