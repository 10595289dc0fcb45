/* Keeps ops within the ranks that their kernels take. */
#ifndef QP_LOWER_RANKS_H
#define QP_LOWER_RANKS_H

#include "lib/device/operators.h"
#include "lib/ir/rewrite.h"

/* An op with more than four axes merges the neighbouring ones that it treats alike, between two
 * reshapes. TensorFlow Lite Micro and XNNPACK take fewer axes than the built-in kernels do. */
qp_ir_rule qp_merge_axes;

/* Whether an op has no more axes than its operator takes. */
bool qp_is_rank_supported(const qp_ir_op *op);

#endif
