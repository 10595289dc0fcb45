/* The daemon's folder, which it has to itself.
 *
 * Without --data-dir each port has its own, so that a daemon finds its jobs again and two daemons
 * never meet: under the user's state folder or, if that cannot be written, under /var/tmp.
 * A daemon on a port picked at random could not be found again, and gets a folder for one run. */
#ifndef QD_COMMANDS_DATA_DIR_H
#define QD_COMMANDS_DATA_DIR_H

#include "daemon/base/file.h"

typedef struct qd_data_dir {
    char path[PATH_MAX];
    int lock;       /* -1 until it is open */
    bool temporary; /* removed when it is closed */
} qd_data_dir;

/* `given` may be NULL. `port` is 0 when it was picked at random. */
bool qd_data_dir_open(qd_data_dir *folder, const char *given, unsigned port, qd_error *error);
void qd_data_dir_close(qd_data_dir *folder);

#endif
