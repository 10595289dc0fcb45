/* What the kernels of quantized ops share. */
#ifndef QP_EXECUTE_CODES_H
#define QP_EXECUTE_CODES_H

#include "lib/ir/ir.h"

/* The codes of a quantized value's type, less its zero point. */
qp_interval qp_code_range(qp_dtype dtype, qp_quantization quantization);

/* The codes that the result may have, with its fused activation. */
qp_interval qp_result_codes(const qp_ir_call *call);

/* Runs the float kernel of an op with one or two operands, with `first` in place of the first. A
 * layer's bias and the fused activation are left out. */
void qp_run_in_float(const qp_ir_call *call, const float *first, void *scratch);

#endif
