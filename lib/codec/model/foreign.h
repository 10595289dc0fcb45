/* What people send in place of a TensorFlow graph. Each refusal says how to get one. */
#ifndef QP_CODEC_MODEL_FOREIGN_H
#define QP_CODEC_MODEL_FOREIGN_H

#include "lib/codec/archive/files.h"

/* Each returns if it does not know the content, of which the start is enough. An empty path stands
 * for the upload itself. */
void qp_refuse_foreign(qp_ctx *ctx, const qp_file *file);
void qp_refuse_pointer(qp_ctx *ctx, const qp_file *file);

/* Whether the bytes only stand for a file that Git keeps elsewhere. */
bool qp_is_pointer(qp_ctx *ctx, qp_str bytes);

/* For an archive or a folder with nothing that is named like a graph. */
void qp_refuse_foreign_files(qp_ctx *ctx, qp_files files);

#endif
