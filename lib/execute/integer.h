/* Runs ops on quantized values, as TensorFlow Lite's reference kernels do. With another rounding,
 * products and changes of scale round as that set of kernels does.
 *
 * Layers, sums, products, means, pools, resizing, ReLUs, tables and changes of scale give those
 * kernels' bytes, and so do tanh, logistic and GELU at 8 bits. Hard swish, the softmaxes, L2
 * normalization and long products of two activations are computed in float and rounded, which is
 * within one step of them at 8 bits. At 16 bits the runtime interpolates tanh, logistic and softmax
 * in tables; these and products of two activations are within 16 of the 65,536 steps. */
#ifndef QP_EXECUTE_INTEGER_H
#define QP_EXECUTE_INTEGER_H

#include "lib/execute/codes.h"

/* At 16 bits the runtime's softmax takes its exponentials from a table of 15 bits that never gives
 * less than 2. In a long row, those least values together take a share of the sum. This does the
 * same to the exact `reals`, if the quantized `result` is that of such a softmax. */
void qp_coarsen_softmax(const qp_simd *simd, const qp_ir_value *result, float *reals);

/* These two serve every op: one with no quantized value goes to its float kernel. */
void qp_kernel_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared);
void qp_kernel_run(qp_ir_call *call);

#endif
