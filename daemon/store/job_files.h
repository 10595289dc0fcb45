/* The half of a store that keeps the jobs' files: a folder, or S3.
 *
 * Names are flat, short, and made of a-z, 0-9 and '.'. Calls block and may come from any thread. A
 * store that cannot be reached fails with QD_ERR_UNAVAILABLE in bounded time; one that has no room,
 * with QD_ERR_STORAGE_FULL. */
#ifndef QD_STORE_JOB_FILES_H
#define QD_STORE_JOB_FILES_H

#include "daemon/base/file.h"
#include "daemon/base/settings/config.h"

/* Takes a file's name and the time when it was written. It may call the store, and returns false,
 * with `error` filled, to end the listing as a failure. */
typedef bool qd_file_visitor(void *user, const char *name, int64_t written_at, qd_error *error);

typedef struct qd_files qd_files;

/* An implementation's struct begins with this one. */
struct qd_files {
    const struct qd_files_methods *methods;
};

typedef struct qd_files_methods {
    void (*close)(qd_files *files);

    /* Whether the files can be reached. Called about once a second. */
    bool (*check)(qd_files *files, qd_error *error);

    /* Makes or replaces a file, whole or not at all; on success it survives a loss of power. */
    bool (*put)(qd_files *files, const char *name, const qp_bytes *pieces, size_t count,
                qd_error *error);

    /* QD_ERR_NOT_FOUND when there is no such file. The content outlives the file's removal. A
     * remote store downloads to qd_file_temporary and calls qd_content_load. */
    bool (*get)(qd_files *files, const char *name, qd_content *content, qd_error *error);

    /* A missing file is no failure. */
    bool (*remove)(qd_files *files, const char *name, qd_error *error);

    /* Visits every file, in any order. */
    bool (*list)(qd_files *files, qd_file_visitor *visit, void *user, qd_error *error);
} qd_files_methods;

/* `folder`/files, made if need be. */
qd_files *qd_folder_open(const char *folder, qd_error *error);

/* config->blobs. Succeeds while the server is down, but not if it is up and refuses us. */
qd_files *qd_s3_open(const qd_config *config, qd_error *error);

#endif
