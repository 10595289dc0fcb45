/* The quantizers of the modes that make every range a constant. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_FROZEN_CONSTANT_QUANTIZERS_H
#define QP_TENSORFLOW_REWRITE_EMIT_FROZEN_CONSTANT_QUANTIZERS_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* mode=convert: fake quantizers with constant ranges, and rounded weights. The graph's frames must
 * be up to date. */
void qp_emit_constant_quantizers(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

/* mode=weights: turns each quantizer's Const into Mul(Cast(integers), steps), under its name. */
void qp_emit_stored_weights(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

#endif
