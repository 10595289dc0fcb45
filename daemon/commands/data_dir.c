#include "daemon/commands/data_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>
#include <uv.h>

#include "daemon/base/telemetry/log.h"
#include "daemon/base/text.h"

/* A daemon that has just been killed holds its lock a moment longer. */
enum { LOCK_TRIES = 25, LOCK_PAUSE = 20 };

static const char *absolute_path_in(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value && *value == '/' ? value : fallback;
}

static bool make_writable(const char *path)
{
    qd_error ignored;
    return qd_folder_make(path, &ignored) && access(path, W_OK) == 0;
}

static bool choose_in_home(char path[PATH_MAX], unsigned port)
{
    const char *state = absolute_path_in("XDG_STATE_HOME", NULL);
    const char *home = state ? state : absolute_path_in("HOME", NULL);
    return home &&
           snprintf(path, PATH_MAX, "%s%s/quantd/%u", home, state ? "" : "/.local/state", port) <
               PATH_MAX &&
           make_writable(path);
}

/* Anyone can make a folder of this name first, so it must prove to be ours. */
static bool choose_in_var_tmp(char path[PATH_MAX], unsigned port)
{
    struct stat status;
    snprintf(path, PATH_MAX, "/var/tmp/quantd-%u-%u", (unsigned)geteuid(), port);
    if (!make_writable(path) || lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) ||
        status.st_uid != geteuid())
        return false;
    QD_LOG(QD_WARNING, "data_dir", QD_TEXT("path", path),
           QD_TEXT("detail", "the home folder cannot be written, and the system may clear this "
                             "one: give --data-dir to keep jobs safe"));
    return true;
}

static bool choose_temporary(qd_data_dir *folder, const char *parent)
{
    snprintf(folder->path, PATH_MAX, "%s/quantd-XXXXXX", parent);
    folder->temporary = mkdtemp(folder->path) != NULL;
    return folder->temporary;
}

/* Jobs must outlast a reboot, so a daemon on a fixed port never keeps them in TMPDIR or /tmp. */
static bool choose(qd_data_dir *folder, unsigned port, qd_error *error)
{
    bool found = port ? choose_in_home(folder->path, port) || choose_in_var_tmp(folder->path, port)
                      : choose_temporary(folder, absolute_path_in("TMPDIR", "/var/tmp")) ||
                            choose_temporary(folder, "/tmp");
    return found || qd_fail(error, QD_ERR_INTERNAL,
                            "found no folder that can be written, for jobs and large uploads: give "
                            "--data-dir");
}

static bool take_lock(qd_data_dir *folder, qd_error *error)
{
    char path[PATH_MAX];
    if (!qd_path_join(path, folder->path, "lock", error))
        return false;
    folder->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (folder->lock < 0)
        return qd_fail_system(error, "cannot write in %s (--data-dir)", folder->path);
    for (int i = 0; i < LOCK_TRIES; i++) {
        if (flock(folder->lock, LOCK_EX | LOCK_NB) == 0)
            return true;
        if (errno != EWOULDBLOCK)
            return qd_fail_system(error, "cannot lock %s", path);
        uv_sleep(LOCK_PAUSE);
    }
    return qd_fail(error, QD_ERR_UNAVAILABLE,
                   "%s is in use by another quantd: stop that one, or give another --data-dir",
                   folder->path);
}

bool qd_data_dir_open(qd_data_dir *folder, const char *given, unsigned port, qd_error *error)
{
    *folder = (qd_data_dir){ .lock = -1 };
    QD_COPY(folder->path, given);
    return (given ? qd_folder_make(given, error) : choose(folder, port, error)) &&
           take_lock(folder, error);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

void qd_data_dir_close(qd_data_dir *folder)
{
    if (folder->lock >= 0)
        close(folder->lock);
    if (folder->temporary)
        nftw(folder->path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
