/* Keeps ops within the ranks that their kernels take. */
#ifndef QP_LOWER_RULES_RANKS_H
#define QP_LOWER_RULES_RANKS_H

#include "lib/ir/build.h"

/* An op with more than four axes merges the neighbouring ones that it treats alike, between two
 * reshapes. TensorFlow Lite Micro and XNNPACK take fewer axes than the built-in kernels do. The
 * IR's `rule_data` is the device. */
qp_ir_value *qp_merge_axes(qp_ir *ir, qp_ir_op *op);

/* A reduction, slice or pad as one op for each axis that it changes, each on three axes with that
 * one in the middle. The caller reshapes the result. */
qp_ir_value *qp_one_axis_at_a_time(qp_ir *ir, const qp_ir_op *op);

#endif
