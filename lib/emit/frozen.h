/* What a quantizer becomes in each frozen mode. The graph's frames must be up to date. */
#ifndef QP_EMIT_FROZEN_H
#define QP_EMIT_FROZEN_H

#include "lib/emit/quantizers.h"

/* Adds quantd/names and quantd/ranges to the graph and its signature, with a row for each tensor
 * that needs a range. One in a loop or branch that did not run reads as [+infinity, -infinity]. */
void qp_emit_observers(qp_ctx *ctx, qp_graph *graph, const qp_index *index, qp_plan *plan);

/* Takes out what qp_emit_observers added, unless something else reads it. */
void qp_remove_observers(qp_ctx *ctx, qp_graph *graph);

/* Fake quantizers with constant ranges. */
void qp_emit_constant_quantizers(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

/* Turns each quantizer's Const into Mul(Cast(integers), steps), under the same name. */
void qp_emit_stored_weights(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

#endif
