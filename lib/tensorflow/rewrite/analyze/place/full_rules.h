/* rules=full: one pass along the path, from the inputs to the outputs.
 *
 * Each value is quantized, raw (an input of the model) or float. The op table says what an op makes
 * of its operands' states: a range of its own, theirs, a fixed one, or none. A layer always works
 * in int8, so a float value that it reads gets a range where that value is computed. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_FULL_RULES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_FULL_RULES_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* Fills the plan's folds, matches, quantizers and skips, between its inputs and outputs. */
void qp_analyze_full(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan);

#endif
