/* The refusal of nodes that cannot run, and its remedy: the `inputs` or `outputs` that leave them
 * out of the model. */
#ifndef QP_SOURCE_CUT_H
#define QP_SOURCE_CUT_H

#include "lib/base/context.h"

typedef struct qp_outline_node {
    bool is_input, is_layer, is_culprit;
} qp_outline_node;

typedef struct qp_outline_edge {
    qp_str tensor;
    uint32_t from, to;
    bool gives_values; /* and not its shape alone */
    bool can_be_input, can_be_output;
} qp_outline_edge;

typedef QP_VEC(qp_outline_edge) qp_outline_edges;

/* What a model's outputs are computed from, in any format. */
typedef struct qp_outline {
    QP_VEC(qp_outline_node) nodes;
    qp_outline_edges edges;   /* in the order in which the nodes that they lead to can run */
    qp_outline_edges outputs; /* of these, only `tensor` and `from` count */
} qp_outline;

/* Keeps the side of the culprits that has more layers. With no cut, the remedy has no options. */
qp_remedy qp_cut_remedy(qp_ctx *ctx, const qp_outline *outline);

/* Fails with unsupported_graph for the context's culprits, of which the reason names the first. */
_Noreturn void qp_refuse_culprits(qp_ctx *ctx, qp_remedy remedy, qp_str reason);

#endif
