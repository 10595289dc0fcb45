/* Ops that compute each element of their result from the same element of their operands. */
#ifndef QP_IR_FAMILIES_ELEMENTWISE_H
#define QP_IR_FAMILIES_ELEMENTWISE_H

#include "lib/ir/ir.h"

qp_ir_shape_rule qp_ir_elementwise_shape, qp_ir_logical_shape, qp_ir_comparison_shape,
    qp_ir_select_shape, qp_ir_same_shape;
qp_ir_kernel qp_ir_elementwise_run, qp_ir_cast_run, qp_ir_function_run, qp_ir_fake_quant_run;

/* Evaluates an elementwise op as a function of one value: `in` takes the place of each operand that
 * is not a constant. Its constants must be scalars. */
void qp_ir_apply(const qp_simd *simd, const qp_ir_op *op, const float *in, size_t count,
                 float *out);

/* The same for the steps of a function. */
void qp_ir_apply_steps(const qp_simd *simd, const qp_ir_step *steps, size_t step_count,
                       const float *in, size_t count, float *out);

#endif
