#include "daemon/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "daemon/base/id.h"
#include "daemon/base/mappings.h"
#include "daemon/base/text.h"

enum { FIRST_READ_SIZE = 1 << 16, PIECES_PER_WRITE = 1024, SMALLEST_PAGE = 4096 };

static bool read_all(qd_content *content, int descriptor, const char *name, qd_error *error)
{
    uint8_t *data = NULL;
    size_t size = 0;
    size_t capacity = 0;
    for (;;) {
        if (size == capacity) {
            capacity = capacity ? 2 * capacity : FIRST_READ_SIZE;
            uint8_t *grown = realloc(data, capacity);
            if (!grown)
                break;
            data = grown;
        }
        ssize_t got = read(descriptor, data + size, capacity - size);
        if (got == 0) {
            content->bytes = (qp_bytes){ data, size };
            return true;
        }
        if (got > 0)
            size += (size_t)got;
        else if (errno != EINTR)
            break;
    }
    qd_fail_system(error, "cannot read %s", name);
    free(data);
    return false;
}

bool qd_content_load(qd_content *content, int descriptor, const char *name, qd_error *error)
{
    *content = (qd_content){ 0 };
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return read_all(content, descriptor, name, error);

    size_t size = (size_t)status.st_size;
    const void *data = qd_mapping_new(descriptor, size);
    if (!data)
        return qd_fail_system(error, "cannot map %s", name);
    *content = (qd_content){ { data, size }, true };
    return true;
}

bool qd_content_open(qd_content *content, const char *path, qd_error *error)
{
    *content = (qd_content){ 0 };
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && errno == ENOENT)
        return qd_fail(error, QD_ERR_NOT_FOUND, "cannot open %s: there is no such file", path);
    if (descriptor < 0)
        return qd_fail_system(error, "cannot open %s", path);
    bool loaded = qd_content_load(content, descriptor, path, error);
    close(descriptor);
    return loaded;
}

void qd_content_prefault(const qd_content *content)
{
    const volatile uint8_t *bytes = content->bytes.data;
    for (size_t i = 0; i < content->bytes.size; i += SMALLEST_PAGE)
        (void)bytes[i];
}

void qd_content_release(qd_content *content)
{
    if (content->mapped)
        qd_mapping_free(content->bytes.data, content->bytes.size);
    else
        free((void *)content->bytes.data);
    *content = (qd_content){ 0 };
}

static char *copy_text(qp_bytes bytes, const char *path, qd_error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    /* No byte of UTF-8 is 0xfe or 0xff, with which the byte order marks of UTF-16 begin. */
    if (memchr(bytes.data, '\0', bytes.size) || (bytes.size > 0 && bytes.data[0] >= 0xfe)) {
        qd_fail(error, QD_ERR_INVALID_OPTION,
                "%s is not UTF-8 text: it holds a NUL byte or is UTF-16, which PowerShell's > "
                "writes. Save it as UTF-8 or ASCII",
                path);
        return NULL;
    }
    size_t skipped = bytes.size >= 3 && memcmp(bytes.data, byte_order_mark, 3) == 0 ? 3 : 0;
    char *text = strndup((const char *)bytes.data + skipped, bytes.size - skipped);
    if (!text)
        qd_fail_memory(error);
    return text;
}

char *qd_file_read_text(const char *path, qd_error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        qd_fail_system(error, "cannot open %s", path);
        return NULL;
    }
    /* Not mapped: someone may truncate such a file while we read it, which would raise SIGBUS. */
    qd_content content = { 0 };
    bool read = read_all(&content, descriptor, path, error) && content.bytes.data;
    char *text = read ? copy_text(content.bytes, path, error) : NULL;
    qd_content_release(&content);
    close(descriptor);
    return text;
}

static bool write_vectors(int descriptor, struct iovec *vectors, size_t count)
{
    while (count > 0) {
        ssize_t written = writev(descriptor, vectors, (int)count);
        if (written < 0 && errno != EINTR)
            return false;
        size_t rest = written < 0 ? 0 : (size_t)written;
        for (; count > 0 && rest >= vectors->iov_len; vectors++, count--)
            rest -= vectors->iov_len;
        if (count > 0)
            *vectors = (struct iovec){ (char *)vectors->iov_base + rest, vectors->iov_len - rest };
    }
    return true;
}

bool qd_file_write(int descriptor, const char *name, const qp_bytes *pieces, size_t count,
                   qd_error *error)
{
    struct iovec vectors[PIECES_PER_WRITE];
    for (size_t next = 0; next < count;) {
        size_t batch = 0;
        for (; batch < PIECES_PER_WRITE && next < count; batch++, next++)
            vectors[batch] = (struct iovec){ (void *)pieces[next].data, pieces[next].size };
        if (!write_vectors(descriptor, vectors, batch))
            return qd_fail_system(error, "cannot write %s", name);
    }
    return true;
}

/* A new name lasts only once the folder that holds it has reached the disk. */
static bool sync_parent(const char *path, qd_error *error)
{
    char copy[PATH_MAX];
    QD_COPY(copy, path);
    const char *parent = dirname(copy);
    int descriptor = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return qd_fail_system(error, "cannot open %s", parent);
    bool synced = fsync(descriptor) == 0 || qd_fail_system(error, "cannot sync %s", parent);
    close(descriptor);
    return synced;
}

bool qd_file_replace(const char *path, const qp_bytes *pieces, size_t count,
                     qd_durability durability, qd_error *error)
{
    char unique[QD_ID_SIZE];
    char temporary[PATH_MAX + 16];
    qd_id_new(unique);
    snprintf(temporary, sizeof temporary, "%s.%.8s.tmp", path, unique);
    int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return qd_fail_system(error, "cannot write %s", path);

    struct stat old;
    if (stat(path, &old) == 0)
        fchmod(descriptor, old.st_mode & ACCESSPERMS);
    bool written = qd_file_write(descriptor, path, pieces, count, error);
    if (written && durability == QD_DURABLE && fsync(descriptor) != 0)
        written = qd_fail_system(error, "cannot sync %s", path);
    if (close(descriptor) != 0 && written)
        written = qd_fail_system(error, "cannot write %s", path);
    if (written && rename(temporary, path) != 0)
        written = qd_fail_system(error, "cannot replace %s", path);
    if (!written)
        unlink(temporary);
    return written && (durability == QD_ATOMIC || sync_parent(path, error));
}

int qd_file_temporary(const char *folder, qd_error *error)
{
    int descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor >= 0)
        return descriptor;

    /* Some file systems have no O_TMPFILE. */
    char path[PATH_MAX];
    if (!qd_path_join(path, folder, "temporary-XXXXXX", error))
        return -1;
    descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        qd_fail_system(error, "cannot make a temporary file in %s", folder);
    else
        unlink(path);
    return descriptor;
}

bool qd_folder_make(const char *path, qd_error *error)
{
    char partial[PATH_MAX];
    if (!qd_path_join(partial, path, "", error))
        return false;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(partial, F_OK) != 0) {
            if (mkdir(partial, 0700) != 0 && errno != EEXIST)
                return qd_fail_system(error, "cannot make the folder %s", partial);
            if (!sync_parent(partial, error))
                return false;
        }
        *slash = '/';
    }
    return true;
}

bool qd_path_join(char path[PATH_MAX], const char *folder, const char *name, qd_error *error)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ||
           qd_fail(error, QD_ERR_INTERNAL, "the path %.200s... is too long", folder);
}
