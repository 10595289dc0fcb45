/* Turns the measured extremes of each tensor into its quantizer's range. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_FROZEN_MEASURED_RANGES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_FROZEN_MEASURED_RANGES_H

#include "lib/source/ranges.h"
#include "lib/tensorflow/rewrite/plan/plan.h"

/* Whether a quantizer needs a measured range, and has none. */
bool qp_lacks_range(const qp_quantizer *quantizer, const qp_ranges *ranges);

/* Gives each activation's quantizer, and each input, its final range. A graph that has quantizers
 * of its own may come without ranges: what would need one is then left in float, and reported.
 *
 * The same holds for a model that `has_training_layers`. The ranges files of version 0.1 were
 * observed with its augmentation in place and its batch norms folded, and so have other keys. */
void qp_analyze_ranges(qp_ctx *ctx, const qp_index *index, qp_plan *plan, const qp_ranges *ranges,
                       bool has_training_layers);

#endif
