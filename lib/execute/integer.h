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

/* These two serve every op: one with no quantized value goes to its float kernel. */
void qp_kernel_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared);
void qp_kernel_run(qp_ir_call *call);

#endif
