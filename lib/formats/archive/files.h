/* The files of an archive or a folder. They exist only in memory, so a path is a mere label. */
#ifndef QP_FORMATS_ARCHIVE_FILES_H
#define QP_FORMATS_ARCHIVE_FILES_H

#include "lib/base/context.h"

typedef struct qp_file {
    qp_str path;
    qp_str bytes; /* its `data` is NULL for a link */
} qp_file;

typedef QP_VEC(qp_file) qp_files;

/* A copy with forward slashes, and no empty or "." parts. */
qp_str qp_path_clean(qp_ctx *ctx, qp_str path);

/* Whether a clean path is one that macOS, Windows, Git, Jupyter or TensorBoard left behind. */
bool qp_path_is_junk(qp_str path);

/* Whether the last part of its path matches one of the globs, which have spaces between them. */
bool qp_file_is_named(const qp_file *file, const char *globs);

/* Without junk, and sorted by their clean paths. Of two with one path the later counts, as when
 * tar unpacks them. */
qp_files qp_files_tidy(qp_ctx *ctx, qp_files files);

/* In tidy files; NULL if there is none. */
const qp_file *qp_files_find(qp_files files, qp_str path);

/* The folders that hold all of these sorted files, with the last slash; it may be empty. */
qp_str qp_files_top(qp_files files);

/* Fails if the file only stands for one that is elsewhere. */
qp_str qp_file_content(qp_ctx *ctx, const qp_file *file);

/* Whether the bytes only stand for a file that Git keeps elsewhere. */
bool qp_is_pointer(qp_ctx *ctx, qp_str bytes);

/* Says what a file is, and how to get one that quantd reads. An empty path is the upload itself. */
_Noreturn void qp_refuse_format(qp_ctx *ctx, qp_str path, const char *name, const char *advice);

#endif
