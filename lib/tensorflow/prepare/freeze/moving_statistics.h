/* Batch norms that were exported in training mode. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_MOVING_STATISTICS_H
#define QP_TENSORFLOW_PREPARE_FREEZE_MOVING_STATISTICS_H

#include "lib/tensorflow/graph/graph.h"

/* Has the batch norms that are `needed`, by id, use their moving statistics, if training mode is
 * not meant for inference: the graph `trains` or has quantizers, or Keras turned it on by itself.
 * It finds those statistics by their update ops, so it comes before pruning. Returns false if it
 * leaves some in training mode. */
bool qp_use_moving_statistics(qp_ctx *ctx, qp_graph *graph, const bool *needed, bool trains);

#endif
