/* TensorFlow 2 restores a checkpoint whenever it loads an object graph, even with no variables. */
#ifndef QP_TENSORFLOW_CODEC_CHECKPOINT_EMPTY_H
#define QP_TENSORFLOW_CODEC_CHECKPOINT_EMPTY_H

#include "lib/formats/archive/files.h"

/* The index and the shard of a checkpoint of one object, which has no variables. */
qp_files qp_empty_checkpoint(qp_ctx *ctx, qp_str prefix);

#endif
