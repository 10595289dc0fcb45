/* Chooses the grid of each layer's weights, in `observe` and `convert`.
 *
 * The converter stores a bias as an int32 multiple of input step * weight step, and lets it
 * overflow in silence. That happens in a channel whose weights are nearly zero, as they are behind
 * a batch norm that has switched the channel off. So the weight step has a floor. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_WEIGHT_SCHEMES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_WEIGHT_SCHEMES_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* Fails if a layer's bias or batch norm holds NaN or infinity. Call it before the folds. */
void qp_refuse_broken_parameters(qp_ctx *ctx, const qp_plan *plan);

/* Gives each weight quantizer its scheme and range, and each match its signal-to-noise ratio. */
void qp_analyze_schemes(qp_ctx *ctx, const qp_index *index, qp_plan *plan);

#endif
