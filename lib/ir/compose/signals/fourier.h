/* Discrete Fourier transforms of a fixed length, as products with constant matrices.
 *
 * A short transform is one matrix. A long one of length p * q is transforms of length p, a twiddle
 * factor for each element, and transforms of length q. So its constants grow with the length, and
 * not with its square. */
#ifndef QP_IR_COMPOSE_SIGNALS_FOURIER_H
#define QP_IR_COMPOSE_SIGNALS_FOURIER_H

#include "lib/ir/build.h"

/* The IR has no complex type. The two parts have one shape. */
typedef struct qp_complex {
    qp_ir_value *real, *imaginary;
} qp_complex;

/* The first `bins` of the transform along the last axis, which is cut or padded with zeros to
 * `length`. The operand's imaginary part may be NULL. The inverse divides by the length. */
qp_complex qp_ir_fourier(qp_ir *ir, qp_complex x, int64_t length, int64_t bins, bool is_inverse);

/* The real signal whose transform starts with these bins. */
qp_ir_value *qp_ir_real_signal(qp_ir *ir, qp_complex half, int64_t length);

/* The windows that fit into the last axis, `step` apart, as the last two axes. */
qp_ir_value *qp_ir_cut_frames(qp_ir *ir, qp_ir_value *x, int64_t length, int64_t step);

/* The window a0 - a1 * cos(t) + a2 * cos(2 * t), where t goes once round in a period. */
qp_ir_value *qp_ir_cosine_window(qp_ir *ir, int64_t length, int64_t period, double a0, double a1,
                                 double a2);

qp_complex qp_ir_complex_product(qp_ir *ir, qp_complex a, qp_complex b);
qp_complex qp_ir_complex_quotient(qp_ir *ir, qp_complex a, qp_complex b);
qp_complex qp_ir_complex_exp(qp_ir *ir, qp_complex z);
qp_ir_value *qp_ir_squared_magnitude(qp_ir *ir, qp_complex x);

#endif
