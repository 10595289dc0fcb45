/* Takes out Keras' augmentation and noise layers, which do nothing at inference. `model.export`
 * leaves the augmentation layers switched on, since their `training` argument defaults to true.
 *
 * Their arithmetic does not tell them from a model that needs its random numbers, such as a
 * variational autoencoder. So a layer is known by the name scope that Keras gives it by default.
 * That scope must also draw random numbers, have no weights, and map one tensor to one tensor. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_REMOVE_AUGMENTATION_H
#define QP_TENSORFLOW_PREPARE_FREEZE_REMOVE_AUGMENTATION_H

#include "lib/tensorflow/graph/graph.h"

/* The readers of each such layer read its input instead. Call it before variables freeze. */
void qp_remove_augmentation(qp_ctx *ctx, qp_graph *graph);

#endif
