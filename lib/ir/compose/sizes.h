/* Reads the constant operands that give sizes, axes and other numbers. Each call refuses an operand
 * of the wrong type or length. */
#ifndef QP_IR_COMPOSE_SIZES_H
#define QP_IR_COMPOSE_SIZES_H

#include "lib/ir/compose/axes.h"

static inline int32_t qp_saturate(int64_t integer)
{
    return integer < -INT32_MAX ? -INT32_MAX : integer > INT32_MAX ? INT32_MAX : (int32_t)integer;
}

qp_ir_value *qp_ir_require_constant(qp_ir *ir, qp_ir_value *x);

double qp_ir_read_number(qp_ir *ir, qp_ir_value *x);
int64_t qp_ir_read_integer(qp_ir *ir, qp_ir_value *x);

/* Up to QP_MAX_RANK integers, held within int32. */
qp_shape qp_ir_read_list(qp_ir *ir, qp_ir_value *x);

/* The two columns of a matrix, such as paddings. */
void qp_ir_read_pairs(qp_ir *ir, qp_ir_value *x, int rows, int32_t *first, int32_t *second);

/* As bits. */
uint32_t qp_ir_read_axes(qp_ir *ir, qp_ir_value *x, int rank);

#endif
