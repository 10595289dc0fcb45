/* Guesses where a model begins and ends, when neither the caller nor a signature says. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_GUESS_BOUNDARY_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_GUESS_BOUNDARY_H

#include "lib/tensorflow/rewrite/analyze/flow/flow.h"

/* For a graph with no placeholder, iterator or queue: the constants or random numbers that its
 * first layers take as data, with a warning. For any other graph, none. */
qp_tensors qp_guess_inputs(qp_ctx *ctx, const qp_index *index);

/* The data that nothing reads. A loss, a metric or a tensor that only a summary reads is replaced
 * by the last layer results that feed it, unless they lead to another output anyway. A graph
 * with neither variables nor labels cannot train, so a reduction is no loss there. */
qp_tensors qp_guess_outputs(qp_flow *flow);

#endif
