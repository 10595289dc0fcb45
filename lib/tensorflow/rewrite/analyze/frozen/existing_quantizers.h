/* Reads the fake quantizers that a frozen graph already has: those of an eval graph, whose learned
 * ranges are constants by now, or those of an earlier conversion. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_FROZEN_EXISTING_QUANTIZERS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_FROZEN_EXISTING_QUANTIZERS_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* Lists them in the plan, with their ranges. */
void qp_analyze_existing_quantizers(qp_ctx *ctx, const qp_index *index, qp_plan *plan);

#endif
