/* Analyses: each reads a graph and fills a plan. None changes the graph. */
#ifndef QP_ANALYZE_ANALYZE_H
#define QP_ANALYZE_ANALYZE_H

#include "lib/plan/plan.h"

/* Fails if the graph already has an optimizer or gradients. Of a SavedModel's library, which holds
 * all that was ever traced, pass `called_only`. */
void qp_refuse_training_ops(qp_ctx *ctx, const qp_graph *graph, bool called_only);

/* Finds the plan's inputs and outputs, from the options, the signature or the graph's shape. */
void qp_analyze_boundary(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan);

/* Each fills the plan's folds, matches, quantizers and skips, between its inputs and outputs. */
void qp_analyze_full(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan);
void qp_analyze_contrib(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan);

#endif
