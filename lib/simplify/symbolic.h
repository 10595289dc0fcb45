/* Proves that two functions of one value are the same, by algebra and not by trying values.
 *
 * The real line is cut at the corners of the known activations. Between two cuts a function is
 * brought into the form p(x) + q(x) * g(r(x)), with polynomials p, q and r, and g one of erf, tanh
 * and exp. A function that has another corner or jump, or takes no such form, equals nothing. */
#ifndef QP_SIMPLIFY_SYMBOLIC_H
#define QP_SIMPLIFY_SYMBOLIC_H

#include "lib/ir/ir.h"

typedef struct qp_function {
    const qp_ir_step *steps;
    size_t count;
} qp_function;

/* A factor may differ by `tolerance` of itself, so no term can be lost, however small. */
bool qp_functions_equal(const qp_simd *simd, qp_function a, qp_function b, double tolerance);

#endif
