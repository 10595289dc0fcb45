/* The files that a SavedModel's ops read. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_ASSETS_H
#define QP_TENSORFLOW_PREPARE_FREEZE_ASSETS_H

#include "lib/tensorflow/graph/graph.h"

/* Puts what ops read from a SavedModel's assets into the graph, as constants. The check,
 * after pruning, refuses a graph that still needs the path of one. */
typedef struct qp_asset_use {
    qp_node *node; /* that holds the path */
    const qp_asset *asset;
    const char *obstacle; /* to a table's being filled from it; NULL if none was met */
} qp_asset_use;

typedef QP_VEC(qp_asset_use) qp_asset_uses;

qp_asset_uses qp_embed_assets(qp_ctx *ctx, qp_graph *graph);
void qp_check_assets(qp_ctx *ctx, qp_asset_uses uses);

#endif
