/* mode=weights: turns each quantizer's Const into Mul(Cast(integers), steps), under its name. */
#ifndef QP_EMIT_FROZEN_STORED_WEIGHTS_H
#define QP_EMIT_FROZEN_STORED_WEIGHTS_H

#include "lib/plan/plan.h"

void qp_emit_stored_weights(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

#endif
