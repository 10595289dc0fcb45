/* Changes a value of the quantized model to another type or grid. */
#ifndef QP_LOWER_CONVERT_H
#define QP_LOWER_CONVERT_H

#include "lib/ir/build.h"

/* A constant is rounded at once. Returns `x` itself if it is what is wanted. */
qp_ir_value *qp_convert(qp_ir *ir, qp_ir_value *x, qp_dtype dtype, qp_quantization quantization);

/* Real numbers as a quantized constant. What lies outside the codes saturates, and NaN is zero. */
qp_ir_value *qp_quantize_constant(qp_ir *ir, const qp_shape *shape, const float *reals,
                                  qp_dtype dtype, qp_quantization quantization);

/* Plain integers or truth values as quantized values of scale 1, in the narrowest type that holds
 * their range. What lies outside that type saturates. */
qp_ir_value *qp_quantize_integers(qp_ir *ir, qp_ir_value *x, qp_interval range);

static inline bool qp_quantization_equal(qp_quantization a, qp_quantization b)
{
    return a.scale == b.scale && a.zero_point == b.zero_point;
}

#endif
