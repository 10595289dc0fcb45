/* Ops that compute each element of their result from the same element of their operands. */
#ifndef QP_IR_FAMILIES_ELEMENTWISE_H
#define QP_IR_FAMILIES_ELEMENTWISE_H

#include "lib/ir/ir.h"

qp_ir_shape_rule qp_ir_elementwise_shape, qp_ir_comparison_shape, qp_ir_select_shape,
    qp_ir_retype_shape;
qp_ir_kernel qp_ir_elementwise_run, qp_ir_cast_run, qp_ir_function_run, qp_ir_fake_quant_run;

/* Widens `shape` to what it and `other` broadcast to. False if they do not. */
bool qp_broadcast_shapes(qp_shape *shape, const qp_shape *other);

/* Runs an elementwise op with one operand that is not a constant scalar, on other numbers. */
void qp_ir_apply(const qp_simd *simd, const qp_ir_op *op, const float *in, size_t count,
                 float *out);

/* The same for the steps of a function. */
void qp_ir_apply_steps(const qp_simd *simd, const qp_ir_step *steps, size_t step_count,
                       const float *in, size_t count, float *out);

#endif
