/* Matrix products. A constant matrix, on either side, makes one a dense layer. */
#ifndef QP_IR_COMPOSE_PRODUCTS_H
#define QP_IR_COMPOSE_PRODUCTS_H

#include "lib/ir/build.h"

/* Over the last two axes, which both operands must have. The axes before them broadcast. */
qp_ir_value *qp_ir_multiply(qp_ir *ir, qp_ir_value *a, qp_ir_value *b);

/* Of one or two operands. The equation has no spaces, and names the axes of the result. */
qp_ir_value *qp_ir_einsum(qp_ir *ir, qp_str equation, qp_ir_values operands);

#endif
