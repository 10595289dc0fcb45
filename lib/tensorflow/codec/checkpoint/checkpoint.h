/* The values in a checkpoint: PREFIX.index, and the shards PREFIX.data-N-of-M beside it. */
#ifndef QP_TENSORFLOW_CODEC_CHECKPOINT_CHECKPOINT_H
#define QP_TENSORFLOW_CODEC_CHECKPOINT_CHECKPOINT_H

#include "lib/formats/archive/files.h"
#include "lib/tensorflow/graph/graph.h"

/* `index` is NULL or one of the tidy `files`. Nothing is read until a value is asked for, and then
 * only the index and that value: a mode that needs no values takes a checkpoint in any state. With
 * no index, `read` is NULL, unless there are values that lack one: then it says so. */
qp_checkpoint qp_checkpoint_open(qp_ctx *ctx, qp_files files, const qp_file *index);

qp_str qp_checkpoint_prefix(const qp_file *index);

/* For a file that no checkpoint accounts for. Returns unless it has the form of an index. */
void qp_refuse_lone_index(qp_ctx *ctx, const qp_file *file);

#endif
