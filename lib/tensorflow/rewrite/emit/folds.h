/* Folds batch norms into the layers before them. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_FOLDS_H
#define QP_TENSORFLOW_REWRITE_EMIT_FOLDS_H

#include "lib/tensorflow/rewrite/emit/builder.h"

/* Carries out the plan's folds as arithmetic on the weights, and sweeps the graph. The plan's
 * matches, quantizers and outputs then point at the new nodes. */
void qp_emit_folds(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

#endif
