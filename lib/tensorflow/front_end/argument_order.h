/* A signature is a map, and TensorFlow 2 sorts its keys. The order that the model's author gave the
 * inputs and outputs survives in the function that wraps the model for the signature:
 *
 *     signature_wrapper(alpha, zeta):   y = model(zeta, alpha)
 *                                       return y[0], y[1], y[10], y[2], ...
 *
 * Lists keep their order in that call, and dictionaries are sorted, as in a Keras model's own
 * `inputs` and `outputs`. */
#ifndef QP_TENSORFLOW_FRONT_END_ARGUMENT_ORDER_H
#define QP_TENSORFLOW_FRONT_END_ARGUMENT_ORDER_H

#include "lib/tensorflow/graph/graph.h"

/* Puts the signature's inputs and outputs in the order of that call, if there is one. The graph's
 * calls are not inlined yet. */
void qp_restore_argument_order(qp_ctx *ctx, qp_graph *graph);

#endif
