/* Gives a layer whose bias and Relu the converter will not fuse a quantizer of its own.
 *
 * Its range needs no measuring. If the result after the bias is clipped to [low, high], a product
 * outside [low - largest bias, high - least bias] is clipped anyway. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_PRODUCT_RANGES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_PRODUCT_RANGES_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* Call it once the activations have their final ranges. */
void qp_analyze_product_ranges(qp_ctx *ctx, const qp_index *index, qp_plan *plan);

#endif
