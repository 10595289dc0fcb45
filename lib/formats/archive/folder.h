/* The folder that a model lies in, for a model that names files beside it. */
#ifndef QP_FORMATS_ARCHIVE_FOLDER_H
#define QP_FORMATS_ARCHIVE_FOLDER_H

#include "lib/formats/archive/unpack.h"

typedef struct qp_folder {
    qp_upload upload; /* open, and with the model still among its files */
    qp_str model_path;
    qp_map read; /* what the upload's reader has given, by path */
} qp_folder;

/* The file at a path that is relative to the model's folder. If there is none, or the path leads
 * out of that folder, its `data` is NULL and `problem` has words to follow "the file". */
qp_str qp_folder_read(qp_ctx *ctx, qp_folder *folder, qp_str path, const char **problem);

#endif
