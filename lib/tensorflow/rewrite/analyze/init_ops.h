/* Finds the graph's init ops: the groups of initializers that cover the most of the model. The
 * others reset metrics, optimizer slots or single layers, perhaps in mid-training, and must leave
 * the ranges alone. A model with no variables has an empty group, which only its name gives away. A
 * group that the outputs wait for runs in every step, so it is none of them. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_INIT_OPS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_INIT_OPS_H

#include "lib/tensorflow/graph/savers.h"
#include "lib/tensorflow/rewrite/plan/plan.h"

void qp_analyze_init_ops(qp_ctx *ctx, const qp_graph *graph, qp_plan *plan,
                         const qp_savers *savers);

#endif
