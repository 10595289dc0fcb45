/* Recognizes a batch's mean and variance, written as arithmetic:
 *
 *     mean((x - mean(x))^2)    or    mean(x^2) - mean(x)^2 */
#ifndef QP_TENSORFLOW_RECOGNIZE_MOMENTS_H
#define QP_TENSORFLOW_RECOGNIZE_MOMENTS_H

#include "lib/tensorflow/graph/index.h"

/* If the node is the mean of squares in a variance over the batch, the plain mean beside it. */
qp_node *qp_mean_beside(qp_ctx *ctx, const qp_index *index, qp_node *node);

/* Whether the node is a variance in the first form, over any axes. It needs no index, so it also
 * works in a function's body. */
bool qp_is_variance(const qp_node *node);

#endif
