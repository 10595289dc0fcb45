/* Snappy's raw format, in which the blocks of a checkpoint's index may be compressed. */
#ifndef QP_TENSORFLOW_CODEC_CHECKPOINT_SNAPPY_H
#define QP_TENSORFLOW_CODEC_CHECKPOINT_SNAPPY_H

#include "lib/base/context.h"

/* False if the bytes are malformed. */
bool qp_snappy_read(qp_ctx *ctx, qp_str packed, qp_str *plain);

#endif
