/* TensorFlow 2 wraps a model's function for each signature. The wrapper takes its arguments and
 * gives its results by key, and holds one call of that function. */
#ifndef QP_TENSORFLOW_GRAPH_FUNCTIONS_WRAPPER_H
#define QP_TENSORFLOW_GRAPH_FUNCTIONS_WRAPPER_H

#include "lib/tensorflow/graph/graph.h"

#define QP_NO_POSITION SIZE_MAX

/* NULL if it calls nothing. */
const qp_node_def *qp_wrapper_call(const qp_function *wrapper);

/* Where one of the wrapper's arguments, or results, stands among those of the call. */
size_t qp_wrapper_operand(const qp_function *wrapper, const qp_node_def *call, size_t argument);
size_t qp_wrapper_result(qp_ctx *ctx, const qp_function *wrapper, size_t result);

#endif
