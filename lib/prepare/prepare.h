/* Passes that bring a graph into the one form that the analyses expect. Each takes a graph that
 * qp_index_build accepts, leaves it swept, and returns whether it changed anything. */
#ifndef QP_PREPARE_PREPARE_H
#define QP_PREPARE_PREPARE_H

#include "lib/graph/index.h"

/* Replaces calls by the bodies of their functions, and conds on a learning phase or a constant by
 * the branch that `training` selects. Any other If, Case or While with layers inside is spelled out
 * as Switch and Merge nodes. The name of a call, a cond or a loop still gives its results. */
bool qp_prepare_flatten(qp_ctx *ctx, qp_graph *graph, bool training);

/* The same, but every cond keeps both branches: the graph may have gradients through them. */
bool qp_prepare_inline(qp_ctx *ctx, qp_graph *graph);

/* A tensor that the caller feeds. */
typedef struct qp_feed {
    qp_tensor tensor;
    qp_shape shape; /* of unknown rank, unless the caller gave one */
} qp_feed;

typedef QP_VEC(qp_feed) qp_feeds;

/* Makes each feed a placeholder, drops all that the outputs do not need, and turns variables into
 * constants with the checkpoint's values. Updates the feeds and outputs, whose names still work. */
void qp_prepare_freeze(qp_ctx *ctx, qp_graph *graph, qp_feeds *feeds, qp_tensors *outputs);

/* Has the readers of each identity read its operand, as freezing does. It removes no node. */
void qp_prepare_bypass_identities(qp_ctx *ctx, qp_graph *graph);

typedef enum qp_folding {
    QP_FOLD_ALL,
    QP_FOLD_COMPACTLY, /* leaves int8 weights as they are, and copies no shared ones */
} qp_folding;

/* Computes what depends on constants alone, so that weights and biases become plain Const nodes;
 * then drops all that `keep` does not need. Quantizers stay as they are. */
void qp_prepare_fold_constants(qp_ctx *ctx, qp_graph *graph, qp_tensors keep, qp_folding folding);

#endif
