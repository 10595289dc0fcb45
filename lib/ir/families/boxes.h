/* Non-maximum suppression of boxes [n, 4] that come in the order of their scores.
 *
 * The other operands are the runtime's, all constant: scores that fall from box to box, the most
 * boxes to keep, the overlap from which on a box goes, and a threshold under all the scores. The
 * results are the positions of the kept boxes, padded with zeros, and their number. */
#ifndef QP_IR_FAMILIES_BOXES_H
#define QP_IR_FAMILIES_BOXES_H

#include "lib/ir/ir.h"

qp_ir_shape_rule qp_ir_suppress_shape;
qp_ir_kernel qp_ir_suppress_run;

#endif
