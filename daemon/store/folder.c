/* Jobs' files in one folder. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/base/pieces.h"
#include "daemon/store/job_files.h"

/* Files never take the last of the disk: removing a job needs room in the records beside them. */
enum { MOST_RESERVED = 8 << 20, RESERVED_SHARE = 8 };

typedef struct folder_files {
    qd_files base;
    char path[PATH_MAX];
} folder_files;

static const char *folder_of(const qd_files *files)
{
    return ((const folder_files *)files)->path;
}

static bool check(qd_files *files, qd_error *error)
{
    return access(folder_of(files), R_OK | W_OK) == 0 ||
           qd_fail_system(error, "cannot use %s", folder_of(files));
}

static bool check_room(const char *folder, const qp_bytes *pieces, size_t count, qd_error *error)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0 || disk.f_blocks == 0)
        return true;
    uint64_t share = (uint64_t)disk.f_blocks * disk.f_frsize / RESERVED_SHARE;
    uint64_t reserved = share < MOST_RESERVED ? share : MOST_RESERVED;
    uint64_t needed = reserved + qd_pieces_size(pieces, count);
    return needed <= (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize ||
           qd_fail(error, QD_ERR_STORAGE_FULL,
                   "the disk that holds %s is full: delete finished jobs, or make room", folder);
}

static bool put(qd_files *files, const char *name, const qp_bytes *pieces, size_t count,
                qd_error *error)
{
    char path[PATH_MAX];
    return qd_path_join(path, folder_of(files), name, error) &&
           check_room(folder_of(files), pieces, count, error) &&
           qd_file_replace(path, pieces, count, QD_DURABLE, error);
}

static bool get(qd_files *files, const char *name, qd_content *content, qd_error *error)
{
    char path[PATH_MAX];
    return qd_path_join(path, folder_of(files), name, error) &&
           qd_content_open(content, path, error);
}

static bool remove_file(qd_files *files, const char *name, qd_error *error)
{
    char path[PATH_MAX];
    return qd_path_join(path, folder_of(files), name, error) &&
           (unlink(path) == 0 || errno == ENOENT ||
            qd_fail_system(error, "cannot remove %s", path));
}

static bool list(qd_files *files, qd_file_visitor *visit, void *user, qd_error *error)
{
    /* ThreadSanitizer sees neither opendir take a descriptor nor libuv close one, and so it would
     * report a race when the number is used again. */
    int fd = open(folder_of(files), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        qd_fail_system(error, "cannot read the folder %s", folder_of(files));
        if (fd >= 0)
            close(fd);
        return false;
    }
    bool listed = true;
    for (const struct dirent *entry; listed && (entry = readdir(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            listed = visit(user, entry->d_name,
                           (int64_t)status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000,
                           error);
    }
    closedir(folder);
    return listed;
}

static void close_files(qd_files *files)
{
    free(files);
}

static const qd_files_methods methods = {
    .close = close_files,
    .check = check,
    .put = put,
    .get = get,
    .remove = remove_file,
    .list = list,
};

qd_files *qd_folder_open(const char *folder, qd_error *error)
{
    folder_files *files = qd_allocate(sizeof *files, error);
    if (!files)
        return NULL;
    files->base.methods = &methods;
    if (qd_path_join(files->path, folder, "files", error) && qd_folder_make(files->path, error))
        return &files->base;
    free(files);
    return NULL;
}
