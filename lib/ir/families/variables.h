/* The operators with which a file keeps its state. Only a file holds them: see lower/variables.h.
 *
 * The operand of a VAR_HANDLE is the variable's number, and that of a CALL_ONCE means nothing.
 * Neither is written. The result of an op with QP_IR_HAS_EFFECT means nothing, and is not written
 * either. */
#ifndef QP_IR_FAMILIES_VARIABLES_H
#define QP_IR_FAMILIES_VARIABLES_H

#include "lib/ir/ir.h"

qp_ir_shape_rule qp_ir_read_shape, qp_ir_effect_shape;

#endif
