/* The outputs of mode=observe, which measure the range of each tensor that needs one. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_FROZEN_OBSERVERS_H
#define QP_TENSORFLOW_REWRITE_EMIT_FROZEN_OBSERVERS_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* Adds quantd/names and quantd/ranges to the graph and its signature, with a row for each tensor
 * that needs a range. One in a loop or branch that did not run reads as [+infinity, -infinity]. */
void qp_emit_observers(qp_ctx *ctx, qp_graph *graph, const qp_index *index, qp_plan *plan);

/* Takes out what qp_emit_observers added, unless something else reads it. */
void qp_remove_observers(qp_ctx *ctx, qp_graph *graph);

#endif
