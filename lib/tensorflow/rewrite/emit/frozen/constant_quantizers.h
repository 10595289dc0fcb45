/* The quantizers of mode=convert: fake quantizers with constant ranges, and rounded weights. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_FROZEN_CONSTANT_QUANTIZERS_H
#define QP_TENSORFLOW_REWRITE_EMIT_FROZEN_CONSTANT_QUANTIZERS_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* The graph's frames must be up to date. */
void qp_emit_constant_quantizers(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

#endif
