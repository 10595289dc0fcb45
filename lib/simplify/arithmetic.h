/* Gives arithmetic one form: x - c becomes x + -c, and x / c becomes x * (1 / c). */
#ifndef QP_SIMPLIFY_ARITHMETIC_H
#define QP_SIMPLIFY_ARITHMETIC_H

#include "lib/ir/rewrite.h"

/* Also drops what changes nothing, and joins the constants of a chain. */
qp_ir_rule qp_simplify_arithmetic;

/* A pool over the whole image becomes a mean, which can have a narrower range than its operand. */
qp_ir_rule qp_pool_by_mean;

/* The op that computes `x` from a value and a constant, if it has this code and nothing else reads
 * `x`; else NULL. */
qp_ir_op *qp_made_with_constant(const qp_ir_value *x, qp_ir_code code);

#endif
