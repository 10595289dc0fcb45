/* Ops that work along whole axes. */
#ifndef QP_IR_FAMILIES_REDUCTIONS_H
#define QP_IR_FAMILIES_REDUCTIONS_H

#include "lib/ir/ir.h"

qp_ir_shape_rule qp_ir_reduce_shape, qp_ir_arg_shape, qp_ir_top_k_shape, qp_ir_normalize_shape;
qp_ir_preparer qp_ir_reduce_prepare;
qp_ir_kernel qp_ir_reduce_run, qp_ir_arg_run, qp_ir_top_k_run, qp_ir_cumsum_run,
    qp_ir_normalize_run;

/* Does a reduction in double precision, into the call's scratch memory, which it returns. */
const double *qp_ir_accumulate(const qp_ir_call *call);

/* `out` may be `in`. */
void qp_softmax_row(const qp_simd *simd, const float *in, size_t count, float *out);

#endif
