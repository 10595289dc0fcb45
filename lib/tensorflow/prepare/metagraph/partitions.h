/* Recognizes the parts of partitioned variables, which a Saver stores under one key. */
#ifndef QP_TENSORFLOW_PREPARE_METAGRAPH_PARTITIONS_H
#define QP_TENSORFLOW_PREPARE_METAGRAPH_PARTITIONS_H

#include "lib/tensorflow/graph/index.h"

/* By id, the encoded SaveSliceInfoDef of each part; empty for any other node. TensorFlow names the
 * parts of "w" "w/part_0", "w/part_1" and so on. They are cut along the axis of the concat that
 * joins them, or with none, as in an embedding, along the first. */
const qp_str *qp_partitions_describe(qp_ctx *ctx, const qp_graph *graph, const qp_index *index);

#endif
