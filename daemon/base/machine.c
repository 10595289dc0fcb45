/* libuv can report these limits too, but before 1.45 it misses the memory limit of a systemd unit,
 * and before 1.49 it ignores CPU quotas. */
#include "daemon/base/machine.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "daemon/base/file.h"
#include "daemon/base/text.h"

/* Where a version of cgroups keeps a limit. */
typedef struct limit_file {
    const char *controller; /* its folder under /sys/fs/cgroup; "" in version 2 */
    const char *name;
    const char *period_name; /* for a CPU quota: the file whose last number is the period */
} limit_file;

static char *read_file(const char *folder, const char *name)
{
    char path[PATH_MAX];
    qd_error ignored;
    return qd_path_join(path, folder, name, &ignored) ? qd_file_read_text(path, &ignored) : NULL;
}

/* "max", -1 and a missing file all mean that there is no limit. */
static double read_limit(const char *folder, const limit_file *file)
{
    char *text = read_file(folder, file->name);
    double limit = text ? strtod(text, NULL) : 0;
    free(text);
    if (limit > 0 && file->period_name && (text = read_file(folder, file->period_name))) {
        limit /= strtod(strchr(text, ' ') ? strchr(text, ' ') : text, NULL);
        free(text);
    }
    return limit > 0 ? limit : INFINITY;
}

/* A group is also held to the limits of those above it. In a container, the top of the mount may
 * be the group itself, whose path then does not exist. */
static double lowest_above(const char *root, char *group, const limit_file *file)
{
    double lowest = INFINITY;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *end = '\0';
        snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, file->controller, group);
        lowest = fmin(lowest, read_limit(folder, file));
    }
    return lowest;
}

/* A line of /proc/self/cgroup is NUMBER:CONTROLLERS:PATH. */
static double find_limit(const char *root, limit_file version_1, limit_file version_2)
{
    double lowest = INFINITY;
    char *text = read_file(root, "proc/self/cgroup");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (!*controllers || qd_text_is_listed(controllers, version_1.controller)))
            lowest = fmin(lowest, lowest_above(root, line, *controllers ? &version_1 : &version_2));
    }
    free(text);
    return lowest;
}

uint64_t qd_machine_processors(const char *root)
{
    cpu_set_t set;
    int allowed = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
    double quota = find_limit(root, (limit_file){ "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us" },
                              (limit_file){ "", "cpu.max", "cpu.max" });
    return (uint64_t)fmin(allowed, ceil(quota));
}

uint64_t qd_machine_memory(const char *root)
{
    double limit = find_limit(root, (limit_file){ "memory", "memory.limit_in_bytes", NULL },
                              (limit_file){ "", "memory.max", NULL });
    return (uint64_t)fmin((double)uv_get_total_memory(), limit);
}
