/* Describes a graph's conds and loops as TensorFlow's Python does, which needs the description to
 * differentiate through them. */
#ifndef QP_TENSORFLOW_PREPARE_METAGRAPH_BUILD_CONTEXTS_H
#define QP_TENSORFLOW_PREPARE_METAGRAPH_BUILD_CONTEXTS_H

#include "lib/tensorflow/graph/index.h"

/* Builds the collections `cond_context` and `while_context` anew, from the graph's edges. Conds on
 * one predicate share their contexts. The graph must be swept. */
void qp_prepare_contexts(qp_ctx *ctx, qp_graph *graph);

#endif
