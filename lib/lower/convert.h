/* Changes a value of the quantized model to another type or grid. */
#ifndef QP_LOWER_CONVERT_H
#define QP_LOWER_CONVERT_H

#include "lib/quantize/recipe.h"

/* A constant is rounded at once. Returns `x` itself if it is what is wanted. */
qp_ir_value *qp_convert(qp_ir *ir, qp_ir_value *x, qp_dtype dtype, qp_quantization quantization);

/* Real numbers as a quantized constant. What lies outside the codes saturates, and NaN is zero. */
qp_ir_value *qp_quantize_constant(qp_ir *ir, const qp_shape *shape, const float *reals,
                                  qp_dtype dtype, qp_quantization quantization);

/* Integers or truth values as codes with a step of 1. What lies outside their type saturates. */
qp_ir_value *qp_quantize_integers(qp_ir *ir, qp_ir_value *x, qp_coding to);

#endif
