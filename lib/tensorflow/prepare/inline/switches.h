/* Conds that are made of Switch and Merge nodes. */
#ifndef QP_TENSORFLOW_PREPARE_INLINE_SWITCHES_H
#define QP_TENSORFLOW_PREPARE_INLINE_SWITCHES_H

#include "lib/tensorflow/graph/graph.h"

/* Reduces each cond on a constant to the branch that is taken, and returns whether there was one.
 */
bool qp_resolve_switches(qp_ctx *ctx, qp_graph *graph);

/* A truth value, as the node that it comes from. */
typedef struct qp_predicate {
    qp_node *source;
    bool negated;
} qp_predicate;

/* Traces the predicate of a cond back to the node that decides it. */
qp_predicate qp_predicate_trace(qp_ctx *ctx, qp_tensor tensor);

/* 0 or 1 for a constant; else -1. */
int qp_predicate_value(qp_ctx *ctx, qp_tensor tensor);

#endif
