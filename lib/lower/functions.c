#include "lib/lower/functions.h"

#include "lib/ir/compose/signals/angles.h"
#include "lib/ir/families/elementwise.h"
#include "lib/lower/codes.h"
#include "lib/lower/convert.h"

/* A code may lie where the function has no value, as zero does for a logarithm. It then gets the
 * value of the nearest code that has one. */
static void fill_gaps(float *table, size_t size)
{
    for (size_t i = 1; i < size; i++)
        table[i] = isnan(table[i]) ? table[i - 1] : table[i];
    for (size_t i = size - 1; i-- > 0;)
        table[i] = isnan(table[i]) ? table[i + 1] : table[i];
}

qp_ir_value *qp_add_table(qp_ir *ir, const qp_device *device, const qp_ir_op *function,
                          qp_ir_value *x, qp_quantization result)
{
    /* 16-bit codes lose their last four bits, so that a table has 8 KiB and not 128. */
    enum { CODES_PER_ENTRY = 16 };
    bool is_int16 = x->dtype == QP_INT16;
    int32_t first = is_int16 ? INT16_MIN / CODES_PER_ENTRY : INT8_MIN;
    size_t size = 2 * (size_t)-first + is_int16;
    if (is_int16)
        x = qp_convert(ir, x, QP_INT16,
                       (qp_quantization){ x->quantization.scale * CODES_PER_ENTRY, 0 });

    float *reals = qp_new_array(ir->ctx, float, 2 * size);
    for (size_t i = 0; i < size; i++)
        reals[size + i] =
            x->quantization.scale * (float)(first + (int32_t)i - x->quantization.zero_point);
    qp_ir_apply(ir->simd, function, reals + size, size, reals);
    fill_gaps(reals, size);
    qp_ir_value *table = qp_quantize_constant(ir, &QP_VECTOR_SHAPE(size), reals, x->dtype, result);
    qp_release(ir->ctx, reals, 2 * size * sizeof *reals);

    /* The runtime's ADD takes few axes, and its GATHER needs at least one. */
    qp_ir_value *flat =
        x->shape.rank && x->shape.rank <= 4 ? x : qp_ir_reshape(ir, x, &QP_VECTOR_SHAPE(x->count));
    qp_ir_value *indices = qp_ir_with_number(ir, QP_IR_ADD, qp_ir_cast(ir, flat, QP_INT32), -first);
    qp_ir_draft lookup = { QP_IR_GATHER, QP_IR_IN(table, indices), .quantization = result };
    return qp_ir_reshape(ir, qp_fit_to_device(ir, device, qp_ir_add(ir, &lookup)), &x->shape);
}

qp_ir_value *qp_add_steps(qp_ir *ir, const qp_ir_op *function, qp_ir_value *x)
{
    qp_ir_value *results[QP_IR_MOST_STEPS + 1] = {
        x->shape.rank <= 4 ? x : qp_ir_reshape(ir, x, &QP_VECTOR_SHAPE(x->count))
    };
    size_t count = function->params.function.count;
    for (size_t i = 0; i < count; i++) {
        const qp_ir_step *step = &function->params.function.steps[i];
        qp_ir_value *in[] = { results[step->operands[0]], results[step->operands[1]],
                              results[step->operands[2]] };
        qp_ir_draft draft = { step->code, in, step->operand_count, .dtype = step->dtype,
                              .clamp = &step->clamp };
        results[i + 1] = step->code == QP_IR_ATAN ? qp_ir_atan_by_series(ir, in[0])
                         : step->code             ? qp_ir_add(ir, &draft)
                                                  : qp_ir_scalar(ir, step->dtype, step->constant);
    }
    return qp_ir_reshape(ir, results[count], &x->shape);
}
