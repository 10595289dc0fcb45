/* Guesses where a model begins and ends, when neither the caller nor a signature says. */
#ifndef QP_ANALYZE_FLOW_GUESS_BOUNDARY_H
#define QP_ANALYZE_FLOW_GUESS_BOUNDARY_H

#include "lib/analyze/flow/flow.h"

/* None if the graph has a placeholder or its like. Else the constants or random numbers that its
 * first layers take as data, with a warning. */
qp_tensors qp_guess_inputs(qp_ctx *ctx, const qp_index *index);

/* The data that nothing reads. In place of a loss, a metric or what only a summary reads stand the
 * last layer results that feed it, unless they lead to another output anyway. */
qp_tensors qp_guess_outputs(qp_flow *flow);

#endif
