#include "lib/execute/codes.h"

#include "lib/kernels/elements.h"

qp_interval qp_code_range(qp_dtype dtype, qp_quantization quantization)
{
    return (qp_interval){ (float)(qp_dtype_least(dtype) - quantization.zero_point),
                          (float)(qp_dtype_greatest(dtype) - quantization.zero_point) };
}

qp_interval qp_result_codes(const qp_ir_call *call)
{
    const qp_ir_value *out = call->op->out;
    qp_interval all = qp_code_range(out->dtype, out->quantization);
    return (qp_interval){ qp_clamp(roundf(call->clamp.low / out->quantization.scale), all),
                          qp_clamp(roundf(call->clamp.high / out->quantization.scale), all) };
}

void qp_run_in_float(const qp_ir_call *call, const float *first, void *scratch)
{
    qp_ir_call plain = *call;
    plain.in = (const void *[]){ first, call->op->in_count > 1 ? call->in[1] : NULL, NULL };
    plain.scratch = scratch;
    plain.clamp = QP_UNBOUNDED;
    qp_ir_info_of(call->op)->run(&plain);
}
