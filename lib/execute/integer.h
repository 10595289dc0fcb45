/* Runs ops on quantized values, as TensorFlow Lite's reference kernels do.
 *
 * Layers, sums, products, means, pools, resizing, ReLUs and changes of scale give those kernels'
 * bytes. The other activations, the softmaxes, L2 normalization and products of two large or 16-bit
 * activations are computed in float and rounded, which is within one step of them at 8 bits. */
#ifndef QP_EXECUTE_INTEGER_H
#define QP_EXECUTE_INTEGER_H

#include "lib/ir/ir.h"

/* These two serve every op: one with no quantized value goes to its float kernel. */
void qp_kernel_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared);
void qp_kernel_run(qp_ir_call *call);

/* The codes of a quantized value's type, less its zero point. */
qp_interval qp_code_range(qp_dtype dtype, qp_quantization quantization);

#endif
