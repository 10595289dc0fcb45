#include "daemon/registry/mlflow/result.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/array.h"
#include "daemon/base/pieces.h"
#include "daemon/registry/mlflow/location.h"
#include "daemon/registry/mlflow/mlmodel.h"

typedef struct target {
    const qd_mlflow *mlflow;
    const char *folder;
    const char *data_dir; /* for temporary files */
} target;

static bool put(const target *to, const char *name, const void *data, size_t size, qd_error *error)
{
    return qd_mlflow_upload(to->mlflow, to->folder, name, &(qp_bytes){ data, size }, 1, error);
}

static la_ssize_t read_piece(struct archive *archive, void *reader, const void **data)
{
    (void)archive;
    qp_bytes piece = qd_pieces_take(reader, SIZE_MAX);
    *data = piece.data;
    return (la_ssize_t)piece.size;
}

static bool fail_to_unpack(struct archive *archive, qd_error *error)
{
    const char *cause = archive_error_string(archive);
    return qd_fail(error, QD_ERR_INTERNAL, "cannot unpack the result: %s", cause ? cause : "");
}

static bool put_entry(const target *to, struct archive *archive, struct archive_entry *entry,
                      qd_error *error)
{
    char name[PATH_MAX];
    const char *path = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) != AE_IFREG)
        return true;
    if (!path || !qd_location_is_plain(path))
        return qd_fail(error, QD_ERR_INVALID_MODEL, "a file of the result has no plain path");

    /* By way of the disk, since memory that we took here would be outside the daemon's budget. */
    int descriptor = qd_file_temporary(to->data_dir, error);
    if (descriptor < 0)
        return false;
    qd_content content = { 0 };
    bool done = (archive_read_data_into_fd(archive, descriptor) == ARCHIVE_OK ||
                 fail_to_unpack(archive, error)) &&
                qd_content_load(&content, descriptor, path, error) &&
                qd_path_join(name, QD_FOLDER_SAVED_MODEL, path, error) &&
                put(to, name, content.bytes.data, content.bytes.size, error);
    qd_content_release(&content);
    close(descriptor);
    return done;
}

/* The library gives a SavedModel as a .tar.gz; MLflow wants its files. */
static bool put_saved_model(const target *to, qd_piece_reader reader, qd_error *error)
{
    struct archive *archive = archive_read_new();
    if (!archive)
        return qd_fail_memory(error);
    archive_read_support_filter_gzip(archive);
    archive_read_support_format_tar(archive);
    bool good = archive_read_open(archive, &reader, NULL, read_piece, NULL) == ARCHIVE_OK ||
                fail_to_unpack(archive, error);
    while (good) {
        struct archive_entry *entry;
        int status = archive_read_next_header(archive, &entry);
        if (status == ARCHIVE_EOF)
            break;
        good = status >= ARCHIVE_WARN ? put_entry(to, archive, entry, error)
                                      : fail_to_unpack(archive, error);
    }
    archive_read_free(archive);
    return good;
}

static bool put_environment(const target *to, const qd_bundle *side_files, qd_error *error)
{
    static const char *const names[] = { QD_ENVIRONMENT_FILES };
    for (size_t i = 0; i < QD_COUNT(names); i++) {
        qp_bytes file = qd_bundle_file(side_files, names[i]);
        if (file.data && !put(to, names[i], file.data, file.size, error))
            return false;
    }
    return true;
}

bool qd_result_upload(const qd_mlflow *mlflow, const qd_config *config, const char *folder,
                      qp_job *job, const qd_source *source, qd_error *error)
{
    size_t report_size = 0;
    const char *report_text = qp_job_report(job, &report_size);
    json_auto_t *report = json_loadb(report_text, report_size, JSON_ALLOW_NUL, NULL);
    if (!report)
        return qd_fail_memory(error);
    const char *suffix = qp_job_model_suffix(job);
    bool is_saved_model = strcmp(suffix, ".tar.gz") == 0;
    char name[64] = QD_FOLDER_SAVED_MODEL;
    if (!is_saved_model)
        snprintf(name, sizeof name, "model%s", suffix);
    const json_t *signature = is_saved_model ? json_object_get(report, "signature") : NULL;
    char *description = qd_mlmodel_write(name, signature, &source->side_files);
    if (!description)
        return qd_fail_memory(error);

    target to = { mlflow, folder, config->data_dir };
    size_t count;
    const qp_bytes *pieces = qp_job_model(job, &count);
    bool uploaded =
        (is_saved_model ? put_saved_model(&to, (qd_piece_reader){ pieces, count, 0 }, error)
                        : qd_mlflow_upload(mlflow, folder, name, pieces, count, error)) &&
        put_environment(&to, &source->side_files, error) &&
        put(&to, QD_FILE_REPORT, report_text, report_size, error) &&
        put(&to, "MLmodel", description, strlen(description), error);
    free(description);
    return uploaded;
}
