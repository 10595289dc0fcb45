/* Narrows the range of a softmax's operand. Logits far below the largest all give zero, and one far
 * above the rest gives one, so both ends can be clipped until the probabilities change more by that
 * than by rounding. */
#ifndef QP_TUNE_METHODS_LOGITS_H
#define QP_TUNE_METHODS_LOGITS_H

#include "lib/measure/statistics/distributions.h"

/* The result lies within `range`, unless the upper end needs room to keep new rows from ties. */
qp_interval qp_narrow_logits(qp_ctx *ctx, const qp_ir_value *logits,
                             const qp_distribution *distribution, size_t runs, qp_interval range);

#endif
