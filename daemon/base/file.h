/* Files. Everything here may wait for the disk, so none of it belongs on the loop's thread.
 * A `name` argument serves the error message only. */
#ifndef QD_BASE_FILE_H
#define QD_BASE_FILE_H

#include <limits.h>

#include "daemon/base/error.h"

/* A file's bytes, mapped where the file allows it and read otherwise. All zeros is an empty one. */
typedef struct qd_content {
    qp_bytes bytes;
    bool mapped;
} qd_content;

/* The content outlives the descriptor. */
bool qd_content_load(qd_content *content, int descriptor, const char *name, qd_error *error);
/* QD_ERR_NOT_FOUND when there is no such file. */
bool qd_content_open(qd_content *content, const char *path, qd_error *error);
/* Brings a mapping into memory now, so that its next reader does not wait for the disk. */
void qd_content_prefault(const qd_content *content);
void qd_content_release(qd_content *content);

/* A small text file as a string with no byte order mark, for the caller to free. A file that holds
 * a NUL is refused, since a secret that was cut there would be easy to guess. */
char *qd_file_read_text(const char *path, qd_error *error);

bool qd_file_write(int descriptor, const char *name, const qp_bytes *pieces, size_t count,
                   qd_error *error);

typedef enum qd_durability {
    QD_ATOMIC,  /* readers see the old file or the whole new one */
    QD_DURABLE, /* and it survives a loss of power */
} qd_durability;

/* Writes `path` as PATH.XXXXXXXX.tmp and renames it. Only a crash leaves that file behind. */
bool qd_file_replace(const char *path, const qp_bytes *pieces, size_t count,
                     qd_durability durability, qd_error *error);

/* A descriptor of a file with no name, which vanishes when closed and unmapped; -1 on failure. */
int qd_file_temporary(const char *folder, qd_error *error);

/* Makes a private folder and its missing parents, durably. */
bool qd_folder_make(const char *path, qd_error *error);

bool qd_path_join(char path[PATH_MAX], const char *folder, const char *name, qd_error *error);

#endif
