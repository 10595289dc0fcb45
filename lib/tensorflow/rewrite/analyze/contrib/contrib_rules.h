/* Where tf.contrib.quantize 1.14 puts quantizers, misses and quirks included.
 *
 * Each layer takes the first of four patterns that fits it. Then any other Add or Mul that a
 * quantizer feeds gets one too. Names depend on the order of the graph's nodes. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_CONTRIB_CONTRIB_RULES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_CONTRIB_CONTRIB_RULES_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* tf.contrib.quantize matches layers in the folded graph, so carry out the folds first. */
void qp_analyze_contrib(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan);

/* The batch norms that tf.contrib.quantize folds: those right after a layer with no bias, anywhere
 * in the graph, whatever the scope. It knows an unfused one by the name that slim gives it. */
void qp_analyze_contrib_folds(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                              qp_plan *plan);

#endif
