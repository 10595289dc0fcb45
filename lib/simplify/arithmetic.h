/* Gives arithmetic one form: x - c becomes x + -c, and x / c becomes x * (1 / c). */
#ifndef QP_SIMPLIFY_ARITHMETIC_H
#define QP_SIMPLIFY_ARITHMETIC_H

#include "lib/ir/rewrite.h"

/* Also drops what changes nothing, joins the constants of a chain, and makes a pool over the whole
 * image a mean, which unlike a pool can have a narrower range than its operand. */
qp_ir_rule qp_simplify_arithmetic;

/* The op that computes `x` from a value and a constant, if it has this code and nothing else reads
 * `x`; else NULL. */
qp_ir_op *qp_made_with_constant(const qp_ir_value *x, qp_ir_code code);

#endif
