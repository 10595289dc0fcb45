/* Conds that are made of Switch and Merge nodes. */
#ifndef QP_TENSORFLOW_PREPARE_INLINE_SWITCHES_H
#define QP_TENSORFLOW_PREPARE_INLINE_SWITCHES_H

#include "lib/tensorflow/graph/graph.h"

/* Reduces each cond on a constant to the branch that is taken, and returns whether there was one.
 */
bool qp_resolve_switches(qp_ctx *ctx, qp_graph *graph);

#endif
