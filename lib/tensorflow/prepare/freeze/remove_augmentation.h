/* Takes out the layers that change their input at random and do nothing else, as augmentation and
 * noise do. Keras' `model.export` leaves augmentation on, since its `training` defaults to true.
 *
 * A layer is the innermost name scope, of any name, that draws random numbers and works on data.
 * It must have no weights, and map one tensor to one of the same shape. Whatever it does to every
 * value without random numbers must cancel out. So a layer that also rescales or crops stays, and
 * so does the sampling of a variational autoencoder. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_REMOVE_AUGMENTATION_H
#define QP_TENSORFLOW_PREPARE_FREEZE_REMOVE_AUGMENTATION_H

#include "lib/tensorflow/graph/graph.h"

/* The readers of each such layer read its input instead. Call it before variables freeze. Returns
 * whether there were any. */
bool qp_remove_augmentation(qp_ctx *ctx, qp_graph *graph);

#endif
