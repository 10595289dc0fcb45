/* What people send in place of a TensorFlow graph. Each refusal says how to get one. */
#ifndef QP_TENSORFLOW_CODEC_FOREIGN_H
#define QP_TENSORFLOW_CODEC_FOREIGN_H

#include "lib/formats/archive/files.h"

/* Returns if it does not know the content, of which the start is enough. An empty path stands
 * for the upload itself. */
void qp_refuse_foreign(qp_ctx *ctx, const qp_file *file);

/* For an archive or a folder with nothing that is named like a graph. */
void qp_refuse_foreign_files(qp_ctx *ctx, qp_files files);

#endif
