#include "lib/lower/convert.h"

#include "lib/execute/integer.h"
#include "lib/kernels/elements.h"

qp_ir_value *qp_quantize_constant(qp_ir *ir, const qp_shape *shape, const float *reals,
                                  qp_dtype dtype, qp_quantization quantization)
{
    qp_ir_value *constant = qp_ir_new_value(ir, dtype, shape);
    constant->quantization = quantization;
    qp_ir_allocate(ir, constant);
    float *codes = constant->data;
    ir->simd->round(reals, constant->count, quantization.scale, qp_code_range(dtype, quantization),
                    1, codes);
    for (size_t i = 0; i < constant->count; i++)
        codes[i] = isnan(codes[i]) ? 0 : codes[i];
    return constant;
}

static qp_ir_value *add(qp_ir *ir, qp_ir_code code, qp_ir_value *x, qp_dtype dtype,
                        qp_quantization quantization)
{
    qp_ir_value *result = qp_ir_add(
        ir, &(qp_ir_draft){ code, QP_IR_IN(x), .dtype = dtype, .quantization = quantization });
    result->name = x->name;
    return result;
}

/* The runtime has no QUANTIZE from int8 to int16. A cast copies the codes, and a sum then takes the
 * zero point out of them. */
static qp_ir_value *widen(qp_ir *ir, qp_ir_value *x, qp_quantization quantization)
{
    qp_quantization same = { x->quantization.scale, 0 };
    qp_ir_value *codes = add(ir, QP_IR_CAST, x, QP_INT16, same);
    if (x->quantization.zero_point == 0)
        return qp_convert(ir, codes, QP_INT16, quantization);
    float offset = (float)-x->quantization.zero_point * same.scale;
    qp_ir_draft sum = { QP_IR_ADD,
                        QP_IR_IN(codes, qp_quantize_constant(ir, &QP_SCALAR_SHAPE, &offset,
                                                             QP_INT16, same)),
                        .quantization = { fmaxf(quantization.scale, same.scale / 8192), 0 } };
    return qp_convert(ir, qp_ir_add(ir, &sum), QP_INT16, quantization);
}

/* With a multiplier below 1/2, QUANTIZE rounds twice, which shifts its results by up to a quarter
 * of a step, and differently in each kernel set. A product with 127/127 has a multiplier so much
 * smaller that the first rounding does not show. */
static qp_ir_value *multiply_by_one(qp_ir *ir, qp_ir_value *x, qp_quantization quantization)
{
    qp_ir_value *one = qp_quantize_constant(ir, &QP_SCALAR_SHAPE, &(float){ 1 }, QP_INT8,
                                            (qp_quantization){ 1.0F / INT8_MAX, 0 });
    qp_ir_value *result =
        qp_ir_add(ir, &(qp_ir_draft){ QP_IR_MUL, QP_IR_IN(x, one), .quantization = quantization });
    result->name = x->name;
    return result;
}

qp_ir_value *qp_convert(qp_ir *ir, qp_ir_value *x, qp_dtype dtype, qp_quantization quantization)
{
    if (x->dtype == dtype && qp_quantization_equal(x->quantization, quantization))
        return x;
    if (x->data && qp_ir_is_real(x))
        return qp_quantize_constant(ir, &x->shape, x->data, dtype, quantization);
    if (dtype == QP_UINT8)
        x = qp_convert(ir, x, QP_INT8, (qp_quantization){ 1, INT8_MIN });
    if (x->dtype == QP_UINT8 && dtype != QP_INT8)
        x = add(ir, QP_IR_CONVERT, x, QP_INT8, (qp_quantization){ 1, INT8_MIN });
    if (x->dtype == QP_INT8 && dtype == QP_INT8 && x->shape.rank <= 4 &&
        2 * x->quantization.scale < quantization.scale)
        return multiply_by_one(ir, x, quantization);
    return x->dtype == QP_INT8 && dtype == QP_INT16
               ? widen(ir, x, quantization)
               : add(ir, QP_IR_CONVERT, x, dtype, quantization);
}

qp_ir_value *qp_quantize_integers(qp_ir *ir, qp_ir_value *x, qp_coding to)
{
    qp_dtype dtype = to.dtype;
    if (qp_ir_is_quantized(x))
        return qp_convert(ir, x, dtype, to.grid);
    if (qp_dtype_greatest(x->dtype) > qp_dtype_greatest(dtype)) {
        x = qp_dtype_size(x->dtype) < 4 ? qp_ir_cast(ir, x, QP_INT32) : x;
        x = qp_ir_with_number(ir, QP_IR_MAXIMUM, x, qp_dtype_least(dtype));
        x = qp_ir_with_number(ir, QP_IR_MINIMUM, x, qp_dtype_greatest(dtype));
    }
    return add(ir, QP_IR_CAST, x, dtype, to.grid);
}
