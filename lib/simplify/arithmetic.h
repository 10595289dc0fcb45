/* Gives arithmetic one form: a constant is added or multiplied, and comes second. */
#ifndef QP_SIMPLIFY_ARITHMETIC_H
#define QP_SIMPLIFY_ARITHMETIC_H

#include "lib/ir/rewrite.h"

/* Also drops what changes nothing, joins the constants of a chain, and makes a pool over the whole
 * image a mean, which has a range of its own. */
qp_ir_rule qp_reduce_arithmetic;

/* The op that computes `x` from a value and a constant, if it has this code and nothing else reads
 * `x`; else NULL. */
qp_ir_op *qp_made_with_constant(const qp_ir_value *x, qp_ir_code code);

#endif
