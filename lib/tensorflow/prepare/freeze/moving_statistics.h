/* Batch norms that were exported in training mode. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_MOVING_STATISTICS_H
#define QP_TENSORFLOW_PREPARE_FREEZE_MOVING_STATISTICS_H

#include "lib/tensorflow/graph/graph.h"

/* Has the batch norms that the outputs need use their moving statistics. It finds
 * those by their update ops, so it comes before pruning. */
void qp_use_moving_statistics(qp_ctx *ctx, qp_graph *graph, qp_tensors outputs);

#endif
