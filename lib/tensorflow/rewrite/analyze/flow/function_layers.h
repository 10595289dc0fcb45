/* Lists as skipped the layers that are still inside the functions that the graph calls. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_FUNCTION_LAYERS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_FUNCTION_LAYERS_H

#include "lib/tensorflow/rewrite/plan/plan.h"

void qp_skip_layers_in_functions(qp_ctx *ctx, const qp_graph *graph, qp_plan *plan);

#endif
