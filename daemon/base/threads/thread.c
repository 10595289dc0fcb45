#include "daemon/base/threads/thread.h"

#include <errno.h>

bool qd_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data,
                     qd_error *error)
{
    errno = pthread_create(thread, NULL, run, data);
    if (errno != 0)
        return qd_fail_system(error, "cannot start the %s thread", name);
    pthread_setname_np(*thread, name);
    return true;
}
