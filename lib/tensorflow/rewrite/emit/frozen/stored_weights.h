/* mode=weights: turns each quantizer's Const into Mul(Cast(integers), steps), under its name. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_FROZEN_STORED_WEIGHTS_H
#define QP_TENSORFLOW_REWRITE_EMIT_FROZEN_STORED_WEIGHTS_H

#include "lib/tensorflow/rewrite/plan/plan.h"

void qp_emit_stored_weights(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

#endif
