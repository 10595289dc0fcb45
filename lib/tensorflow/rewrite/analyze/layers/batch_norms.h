/* Recognises batch norms however they are written, by ops and edges, and the layers that they fold
 * into.
 */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_LAYERS_BATCH_NORMS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_LAYERS_BATCH_NORMS_H

#include "lib/tensorflow/rewrite/analyze/flow/flow.h"

/* The batch norm whose core is this node of the path: a fused op, or the product of data and
 * 1 / sqrt(variance + epsilon). NULL if there is none, or it has no stored statistics. */
qp_fold *qp_find_batch_norm(qp_flow *flow, qp_node *node);

/* What is left of a batch norm once its constants are folded: x * vector + vector. */
qp_fold *qp_find_scale_and_shift(qp_flow *flow, qp_node *node);

/* The layer that a batch norm can fold into, or NULL. `steps` gets those that lead from there to
 * the batch norm. With `exclusive`, nothing else on the path may read them. */
qp_node *qp_find_layer_before(qp_flow *flow, const qp_fold *fold, bool exclusive, qp_steps *steps);

/* Makes the fold begin at that layer. */
void qp_fold_into(qp_flow *flow, qp_fold *fold, qp_match *match, qp_steps steps);

#endif
