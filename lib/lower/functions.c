#include "lib/lower/functions.h"

#include "lib/ir/compose/constants.h"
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

/* With one element of the function's constant operand, if it has one. */
static void tabulate(const qp_ir *ir, const qp_ir_op *function, size_t index, const float *in,
                     size_t size, float *table)
{
    qp_ir_op one = *function;
    qp_ir_value constant, *operands[] = { function->in[0], &constant };
    if (function->in_count == 2) {
        constant = *function->in[1];
        constant.data = (float *)constant.data + index;
        one.in = operands;
    }
    qp_ir_apply(ir->simd, &one, in, size, table);
    fill_gaps(table, size);
}

qp_ir_value *qp_add_table(qp_ir *ir, const qp_device *device, const qp_ir_op *function,
                          qp_ir_value *x, qp_quantization result)
{
    /* 16-bit codes lose their last four bits, so that a table has 8 KiB and not 128. */
    enum { CODES_PER_ENTRY = 16 };
    bool is_int16 = x->dtype == QP_INT16;
    int32_t first = is_int16 ? INT16_MIN / CODES_PER_ENTRY : INT8_MIN;
    size_t size = 2 * (size_t)-first + is_int16;
    qp_ir_value *operand = x;
    if (is_int16)
        x = qp_convert(ir, x, QP_INT16,
                       (qp_quantization){ x->quantization.scale * CODES_PER_ENTRY, 0 });

    /* With a constant for each channel, the channels' tables follow each other. */
    const qp_ir_value *constants = function->in_count == 2 ? function->in[1] : NULL;
    size_t tables = constants ? constants->count : 1;
    qp_ir_value *starts = qp_ir_sequence(ir, QP_INT32, -first, (double)size, (double)tables);
    starts->shape = tables > 1 ? constants->shape : QP_SCALAR_SHAPE;
    float *reals = qp_new_array(ir->ctx, float, (tables + 1) * size),
          *codes = reals + tables * size;
    for (size_t i = 0; i < size; i++)
        codes[i] = x->quantization.scale * (float)(first + (int32_t)i - x->quantization.zero_point);
    for (size_t i = 0; i < tables; i++)
        tabulate(ir, function, i, codes, size, reals + i * size);
    /* The guard against NaN that PyTorch puts after a softmax, for one, changes no code. */
    bool is_identity = tables == 1;
    for (size_t i = 0; is_identity && i < size; i++)
        is_identity = reals[i] == codes[i];
    if (is_identity)
        return qp_convert(ir, operand, operand->dtype, result);
    qp_ir_value *table =
        qp_quantize_constant(ir, &QP_VECTOR_SHAPE(tables * size), reals, x->dtype, result);
    qp_release(ir->ctx, reals, (tables + 1) * size * sizeof *reals);

    /* The runtime's ADD takes few axes, and its GATHER needs at least one. */
    qp_ir_value *flat =
        x->shape.rank && x->shape.rank <= 4 ? x : qp_ir_reshape(ir, x, &QP_VECTOR_SHAPE(x->count));
    qp_ir_value *indices = qp_ir_binary(ir, QP_IR_ADD, qp_ir_cast(ir, flat, QP_INT32), starts);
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
