#include "daemon/commands/output.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/array.h"
#include "daemon/base/file.h"
#include "daemon/base/pieces.h"
#include "daemon/base/text.h"

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

/* A pipe or a device cannot be replaced. */
static bool write_in_place(const char *path, const qp_bytes *pieces, size_t count, qd_error *error)
{
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return qd_fail_system(error, "cannot write %s", path);
    bool written = qd_file_write(descriptor, path, pieces, count, error);
    close(descriptor);
    return written;
}

bool qd_output_write(const char *path, const qp_bytes *pieces, size_t count, qd_error *error)
{
    if (is_standard_output(path))
        return qd_file_write(STDOUT_FILENO, "standard output", pieces, count, error);
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return write_in_place(path, pieces, count, error);

    /* A link's target is replaced, not the link. Signals wait, so that Ctrl-C leaves no temporary
     * file behind. */
    char target[PATH_MAX];
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool written =
        qd_file_replace(realpath(path, target) ? target : path, pieces, count, QD_ATOMIC, error);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return written;
}

bool qd_output_write_json(const char *path, qp_bytes text, qd_error *error)
{
    const qp_bytes line[] = { text, QD_BYTES("\n") };
    return qd_output_write(path, line, QD_COUNT(line), error);
}

/* Gives one spelling for every path to a regular file, which need not exist yet. */
static bool resolve(const char *path, char resolved[PATH_MAX])
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISREG(status.st_mode) && realpath(path, resolved);
    char copy[PATH_MAX];
    QD_COPY(copy, path);
    if (!realpath(dirname(copy), resolved))
        return false;
    QD_COPY(copy, path);
    qd_text_append(resolved, PATH_MAX, "/%s", basename(copy));
    return true;
}

bool qd_output_is_same(const char *first, const char *second)
{
    char one[PATH_MAX];
    char other[PATH_MAX];
    if (is_standard_output(first) || is_standard_output(second))
        return is_standard_output(first) && is_standard_output(second);
    return strcmp(first, second) == 0 ||
           (resolve(first, one) && resolve(second, other) && strcmp(one, other) == 0);
}
