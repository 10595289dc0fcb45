/* Recognizes the mask of a dropout. With u uniform noise, TensorFlow has written it as
 *
 *     floor(keep + u)    or    cast(u >= rate) */
#ifndef QP_TENSORFLOW_RECOGNIZE_DROPOUT_H
#define QP_TENSORFLOW_RECOGNIZE_DROPOUT_H

#include "lib/tensorflow/graph/graph.h"

bool qp_is_dropout_mask(qp_tensor tensor);

/* If the node compares noise with a rate that is fed, that placeholder. */
qp_node *qp_dropout_rate(qp_ctx *ctx, const qp_node *node);

#endif
