/* Puts normalizations into the forms that lose the least when they are quantized. */
#ifndef QP_SIMPLIFY_NORMS_H
#define QP_SIMPLIFY_NORMS_H

#include "lib/ir/rewrite.h"

/* x / max(|x|, epsilon) along the last axis is one op, whose sums are exact. The op's epsilon is
 * 1e-6, and for a smaller one x is first scaled up. Any under 1e-12 is taken as that, so that no
 * square overflows. With a larger epsilon, or one that is added, the model's own ops stay. */
qp_ir_rule qp_recognize_l2_norm;

/* Keras writes layer and group norm as x * f + (beta - mean * f), with f = r * gamma. Its two large
 * terms cancel, and their rounding errors do not. So it becomes (x - mean) * r * gamma + beta. */
qp_ir_rule qp_centre_before_scaling;

#endif
