/* Analyses: each reads a graph and fills a plan. None changes the graph. */
#ifndef QP_ANALYZE_ANALYZE_H
#define QP_ANALYZE_ANALYZE_H

#include "lib/plan/plan.h"

/* Fails if the graph already has an optimizer or gradients. Of a SavedModel's library, which holds
 * all that was ever traced, pass `called_only`. */
void qp_refuse_training_ops(qp_ctx *ctx, const qp_graph *graph, bool called_only);

/* Finds the plan's inputs and outputs, from the options, the signature or the graph's shape. */
void qp_analyze_boundary(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan);

/* Finds the ops between the inputs and the outputs that have an int8 kernel under another name. */
void qp_analyze_spellings(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan);

/* Fills the plan's folds, matches, quantizers and skips, between its inputs and outputs. */
void qp_analyze_full(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan);

/* tf.contrib.quantize matches layers in the folded graph, so its rules take three turns: before the
 * folds, before the quantizers, and on the result, to report what they missed. */
void qp_analyze_contrib_folds(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                              qp_plan *plan);
void qp_analyze_contrib(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan);
void qp_analyze_contrib_misses(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                               qp_plan *plan);

/* Plans qdq-training: a quantizer for each tensor that a forward layer reads. */
void qp_analyze_qdq(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan);

/* Lists as skipped the layers that are still inside the functions that the graph calls. */
void qp_skip_layers_in_functions(qp_ctx *ctx, const qp_graph *graph, qp_plan *plan);

/* Lists the joins, and notes what feeds each match, skip and join, for a drawing of the model. */
void qp_analyze_lineage(qp_ctx *ctx, const qp_index *index, qp_plan *plan);

#endif
