/* A LevelDB table: the sorted keys and values of a checkpoint's index. */
#ifndef QP_TENSORFLOW_CODEC_CHECKPOINT_SORTED_TABLE_H
#define QP_TENSORFLOW_CODEC_CHECKPOINT_SORTED_TABLE_H

#include "lib/base/map.h"
#include "lib/formats/archive/files.h"
#include "lib/tensorflow/codec/checkpoint/crc32c.h"

bool qp_is_table(qp_str bytes);

/* From each key to its value, a `qp_str *`. Verifies every block's checksum. */
qp_map qp_table_read(qp_ctx *ctx, const qp_crc32c *crc, const qp_file *file);

/* A table of one block. `pairs` has each key and then its value, with the keys in order. */
qp_str qp_table_write(qp_ctx *ctx, const qp_crc32c *crc, qp_strs pairs);

#endif
