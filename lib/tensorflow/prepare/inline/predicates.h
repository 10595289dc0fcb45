/* Traces the predicate of a cond back to the node that decides it. */
#ifndef QP_TENSORFLOW_PREPARE_INLINE_PREDICATES_H
#define QP_TENSORFLOW_PREPARE_INLINE_PREDICATES_H

#include "lib/tensorflow/graph/graph.h"

/* A truth value, as the node that it comes from. */
typedef struct qp_predicate {
    qp_node *source;
    bool negated;
} qp_predicate;

qp_predicate qp_predicate_trace(qp_ctx *ctx, qp_tensor tensor);

/* 0 or 1 for a constant; else -1. */
int qp_predicate_value(qp_ctx *ctx, qp_tensor tensor);

#endif
