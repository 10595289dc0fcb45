/* Makes one reduction of the additions of all slices of a tensor, which would each be rounded.
 * PyTorch exports an adaptive pool so, if its windows differ in size.
 *
 *     x[:, 0] + x[:, 1] + ... + x[:, n - 1]  ->  sum(x, axis 1) */
#ifndef QP_SIMPLIFY_SUMS_H
#define QP_SIMPLIFY_SUMS_H

#include "lib/ir/rewrite.h"

qp_ir_value *qp_reduce_added_slices(qp_ir *ir, qp_ir_op *op);

#endif
