/* Which branch of a cond, or which loop, each node runs in. */
#ifndef QP_TENSORFLOW_GRAPH_BRANCHES_H
#define QP_TENSORFLOW_GRAPH_BRANCHES_H

#include "lib/tensorflow/graph/index.h"

/* A loop, or one side of all the conds on one predicate. */
typedef struct qp_branch {
    const struct qp_branch *parent;
    const qp_node *enter; /* of a loop: its first Enter */
    qp_tensor entry;      /* of a cond: its first Switch, with the port that leads in */
    uint32_t index, depth;
} qp_branch;

typedef struct qp_branches {
    QP_VEC(const qp_branch *) all; /* each after its parent */
    /* By id; NULL outside them all. As in TensorFlow, a Switch belongs to the side that reads it,
     * and an Exit to its loop. */
    const qp_branch **of;
    const qp_branch *(*sides)[2]; /* by id: where each port of a node leads */
} qp_branches;

qp_branches qp_branches_find(qp_ctx *ctx, const qp_index *index);

/* Where nodes run, whatever TensorFlow's Python would call it: every Switch opens its sides, also
 * one that was written by hand, and a loop's body is a branch inside the loop. With no Switch, all
 * is NULL. */
qp_branches qp_nesting_find(qp_ctx *ctx, const qp_graph *graph);

/* Where a tensor has a value; NULL outside all conds and loops. */
const qp_branch *qp_branch_of(const qp_branches *branches, qp_tensor tensor);

static inline uint32_t qp_depth_of(const qp_branches *branches, qp_tensor tensor)
{
    const qp_branch *branch = qp_branch_of(branches, tensor);
    return branch ? branch->depth : 0;
}

/* Whether a Switch chooses between a loop's body and its end. */
static inline bool qp_switches_loop(const qp_node *node)
{
    return node->inputs[1].node->op == QP_OP_LOOP_COND;
}

#endif
