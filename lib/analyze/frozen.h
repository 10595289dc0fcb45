/* The analyses of the frozen modes. They take the plan of rules=full, once its folds are carried
 * out and the constants are folded, and put numbers into it. */
#ifndef QP_ANALYZE_FROZEN_H
#define QP_ANALYZE_FROZEN_H

#include "lib/plan/plan.h"

/* Fails if a layer's bias or batch norm holds NaN or infinity. Call it before the folds. */
void qp_refuse_broken_parameters(qp_ctx *ctx, const qp_plan *plan);

/* What the caller measured of one tensor. */
typedef struct qp_range {
    qp_str name; /* without ":0" */
    float low, high;
    bool in_graph; /* as it came, or as it was analyzed */
    bool used;
} qp_range;

typedef struct qp_ranges {
    bool given;
    QP_VEC(qp_range *) all;
    qp_map by_name;
} qp_ranges;

/* Gives each activation's quantizer, and each input, its final range. A graph that has quantizers
 * of its own may come without ranges: what would need one is then left in float, and reported. */
void qp_analyze_ranges(qp_ctx *ctx, const qp_index *index, qp_plan *plan, const qp_ranges *ranges);

/* Lists in the plan the fake quantizers that the graph came with, and their ranges. */
void qp_analyze_found_quantizers(qp_ctx *ctx, const qp_index *index, qp_plan *plan);

/* The scheme of the fake quantizer that a constant is read through; NULL if it is not known. */
qp_scheme *qp_found_scheme(qp_ctx *ctx, const qp_node *quantizer);

/* Gives each quantizer of weights its scheme and range, and each match its signal-to-noise ratio.
 */
void qp_analyze_schemes(qp_ctx *ctx, const qp_index *index, qp_plan *plan);

/* mode=weights: replaces the plan's quantizers by one for each constant that is worth storing as
 * integers, and its matches and skips by the ops that read weights. */
void qp_analyze_storage(qp_ctx *ctx, const qp_index *index, qp_plan *plan);

#endif
