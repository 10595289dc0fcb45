/* Refuses a graph that already trains: quantizers added now would be left out of its gradients. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_TRAINING_OPS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_TRAINING_OPS_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* Fails if the graph has an optimizer or gradients. A SavedModel's library holds every function
 * that was ever traced, so pass `called_only` for one. */
void qp_refuse_training_ops(qp_ctx *ctx, const qp_graph *graph, bool called_only);

#endif
