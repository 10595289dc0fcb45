/* Which branch of a cond, or which loop, each node runs in. */
#ifndef QP_GRAPH_BRANCHES_H
#define QP_GRAPH_BRANCHES_H

#include "lib/graph/index.h"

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

/* The same, but every Switch opens its sides, also one that tf.cond cannot have made. */
qp_branches qp_branches_find_all(qp_ctx *ctx, const qp_index *index);

/* Where a tensor has a value. */
const qp_branch *qp_branch_of(const qp_branches *branches, qp_tensor tensor);

/* By id: how deep each node is inside conds and loops made of Switch nodes; 0 outside. A node that
 * is deeper than its data inputs needs a control edge to keep it there. */
uint32_t *qp_flow_depths(qp_ctx *ctx, const qp_graph *graph);

#endif
