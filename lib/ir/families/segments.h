/* Reductions over segments. The operands are rows [n, width], the int32 segment of each, and the
 * constant number of segments. A row with a negative segment is dropped. */
#ifndef QP_IR_FAMILIES_SEGMENTS_H
#define QP_IR_FAMILIES_SEGMENTS_H

#include "lib/ir/ir.h"

qp_ir_shape_rule qp_ir_segments_shape;
qp_ir_kernel qp_ir_segments_run;

/* The result for a segment with no rows. That of a maximum is the least finite value of its type.
 */
double qp_ir_empty_segment(const qp_ir_op *op);

#endif
