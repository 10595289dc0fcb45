/* A model's inputs and outputs: those that the options name, else the signature's, else those that
 * the graph's shape suggests. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_BOUNDARY_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_BOUNDARY_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* Also expands the names of layers in `scope`, `exclude` and `precision`, and warns of each pattern
 * that matches no op. */
void qp_analyze_boundary(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan);

#endif
