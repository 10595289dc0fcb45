/* Decides which constants mode=weights stores as integers.
 *
 * Some large constants must not be rounded, such as anchors, masks and variances. So one pass
 * against the graph's order carries each op's demand for weights back to the constants that supply
 * them. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_FROZEN_WEIGHT_STORAGE_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_FROZEN_WEIGHT_STORAGE_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* Replaces the plan's quantizers by one for each constant that is worth storing as integers, and
 * its matches and skips by the ops that read weights. */
void qp_analyze_storage(qp_ctx *ctx, const qp_index *index, qp_plan *plan);

#endif
