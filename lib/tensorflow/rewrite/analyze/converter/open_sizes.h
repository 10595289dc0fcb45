/* What the converter makes of a model whose inputs leave sizes open, as Keras' batch size is.
 *
 * It needs static shapes to fuse a bias or Relu into a layer across a reshape or BatchToSpaceND (as
 * in a Dense on a sequence, or a dilated convolution), and to turn floats that are made from a
 * shape (as an RNN's first state) into constants. Without them those ops stay in float. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_OPEN_SIZES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_OPEN_SIZES_H

#include "lib/tensorflow/rewrite/analyze/flow/flow.h"
#include "lib/tensorflow/rewrite/plan/plan.h"

/* Gives each input the shape for the converter, with a batch of 1 where that is needed. Where other
 * sizes are open, it marks the layers that will not fuse, and warns of what stays in float. */
void qp_check_open_sizes(qp_flow *flow, qp_plan *plan);

/* Gives a layer whose bias and Relu the converter will not fuse a quantizer of its own.
 *
 * Its range needs no measuring. If the result after the bias is clipped to [low, high], a product
 * outside [low - largest bias, high - least bias] is clipped anyway.
 *
 * Call it once the activations have their final ranges. */
void qp_analyze_product_ranges(qp_ctx *ctx, const qp_index *index, qp_plan *plan);

#endif
