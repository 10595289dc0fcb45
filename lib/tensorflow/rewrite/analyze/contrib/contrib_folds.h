/* The batch norms that tf.contrib.quantize folds: those right after a layer with no bias, anywhere
 * in the graph, whatever the scope. It knows an unfused one by the name that slim gives it. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_CONTRIB_CONTRIB_FOLDS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_CONTRIB_CONTRIB_FOLDS_H

#include "lib/tensorflow/rewrite/plan/plan.h"

void qp_analyze_contrib_folds(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                              qp_plan *plan);

#endif
