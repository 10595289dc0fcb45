/* What the rules of tf.contrib.quantize got wrong: whatever rules=full would still do to their
 * result is a miss. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_CONTRIB_CONTRIB_MISSES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_CONTRIB_CONTRIB_MISSES_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* Takes the graph with its quantizers in place. */
void qp_analyze_contrib_misses(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                               qp_plan *plan);

#endif
