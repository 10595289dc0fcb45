/* Functions that the IR has no op for, written as their formulas. */
#ifndef QP_IR_COMPOSE_FORMULAS_H
#define QP_IR_COMPOSE_FORMULAS_H

#include "lib/ir/build.h"

/* A binary op whose first operand is a number. */
qp_ir_value *qp_ir_with_number_first(qp_ir *ir, qp_ir_code code, double number, qp_ir_value *x);

/* A cast in which a real number becomes a truth value by a comparison, which runs on codes. */
qp_ir_value *qp_ir_convert_type(qp_ir *ir, qp_ir_value *x, qp_dtype dtype);

qp_ir_value *qp_ir_tan(qp_ir *ir, qp_ir_value *x);
qp_ir_value *qp_ir_elu(qp_ir *ir, qp_ir_value *x, double alpha);
qp_ir_value *qp_ir_softplus(qp_ir *ir, qp_ir_value *x);
qp_ir_value *qp_ir_softsign(qp_ir *ir, qp_ir_value *x);

/* (x - mean) * scale / sqrt(variance + epsilon) + offset, as one product and one sum. The scale may
 * be NULL. */
qp_ir_value *qp_ir_batch_norm(qp_ir *ir, qp_ir_value *x, qp_ir_value *mean, qp_ir_value *variance,
                              double epsilon, qp_ir_value *scale, qp_ir_value *offset);

/* x * (bias + alpha * s)^-beta, where s sums the squares of so many channels below and above. */
qp_ir_value *qp_ir_local_response_norm(qp_ir *ir, qp_ir_value *x, int64_t below, int64_t above,
                                       double bias, double alpha, double beta);

#endif
