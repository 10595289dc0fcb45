#include "lib/ir/families/variables.h"

/* Its type and its shape are parameters. */
void qp_ir_read_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    (void)result;
    qp_ir_require(ir, qp_ir_made_by(op->in[0], QP_IR_VAR_HANDLE),
                  "its operand is not the handle of a variable");
}

void qp_ir_effect_shape(qp_ir *ir, const qp_ir_op *op, qp_ir_type *result)
{
    (void)ir;
    (void)op;
    *result = (qp_ir_type){ QP_INT32, QP_SCALAR_SHAPE, NULL };
}
