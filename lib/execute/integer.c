#include "lib/execute/integer.h"

#include "lib/execute/integer_layers.h"
#include "lib/execute/lstm.h"
#include "lib/ir/families/movement.h"
#include "lib/ir/families/reductions.h"

#include <assert.h>

static float scale_of(const qp_ir_value *value)
{
    return value->quantization.scale;
}

/* Rescales a * b, where `b` may be NULL, and `a` the result. */
static void rescale_all(const qp_ir_call *call, const float *a, const float *b, double real)
{
    call->simd->multiply_scaled(&(qp_scaled_product){ a, b, call->out, call->op->out->count,
                                                      qp_multiplier_of(real), qp_result_codes(call),
                                                      call->rounding });
}

static void run_matmul(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    float *sums = call->out;
    qp_run_in_float(call, call->in[0], call->scratch);
    double real = (double)(scale_of(op->in[0]) * scale_of(op->in[1])) / scale_of(op->out);
    if (qp_must_stop(call->ctx))
        return;
    if (op->out->dtype == QP_INT8) {
        rescale_all(call, sums, NULL, real);
        return;
    }
    qp_multiplier m = qp_multiplier_of(real);
    qp_interval codes = qp_result_codes(call);
    for (size_t i = 0; i < op->out->count; i++)
        sums[i] = qp_clamp((float)qp_rescale_wide((int64_t)sums[i], m), codes);
}

/* Elementwise ops */

/* Scratch memory for a copy of each operand, in the shape of the result. */
static void reserve_operands(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared)
{
    (void)ir;
    prepared->scratch_size = op->in_count * qp_ir_size(op->out);
}

/* An operand, broadcast to the shape of the result. */
static const float *whole_operand(const qp_ir_call *call, size_t slot)
{
    const qp_ir_op *op = call->op;
    if (op->in[slot]->count == op->out->count)
        return call->in[slot];
    float *expanded = (float *)call->scratch + slot * op->out->count;
    qp_ir_expand(op->in[slot], call->in[slot], &op->out->shape, expanded);
    return expanded;
}

static void run_add(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    int32_t factor = op->out->dtype == QP_INT8 ? 1 << 20 : 1 << 15;
    double a = scale_of(op->in[0]), b = scale_of(op->in[1]), common = 2 * fmax(a, b);
    call->simd->add_scaled(&(qp_scaled_sum){
        whole_operand(call, 0), whole_operand(call, 1), call->out, op->out->count, factor,
        qp_ir_has(op, QP_IR_COMMUTES) ? factor : -factor, qp_multiplier_of(a / common),
        qp_multiplier_of(b / common), qp_multiplier_of(common / factor / scale_of(op->out)),
        qp_result_codes(call) });
}

static void run_mul(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    rescale_all(call, whole_operand(call, 0), whole_operand(call, 1),
                scale_of(op->in[0]) * scale_of(op->in[1]) / scale_of(op->out));
}

static void run_clamp(qp_ir_call *call)
{
    rescale_all(call, call->in[0], NULL, scale_of(call->op->in[0]) / scale_of(call->op->out));
}

/* A leaky ReLU has its slope in float, and a PReLU has codes. */
static void run_leaky(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const float *x = call->in[0];
    bool has_codes = qp_ir_is_quantized(op->in[1]);
    const float *slopes = has_codes ? whole_operand(call, 1) : call->in[1];
    float slope = has_codes ? scale_of(op->in[1]) : slopes[0];
    qp_multiplier above = qp_multiplier_of(scale_of(op->in[0]) / scale_of(op->out));
    qp_multiplier below = qp_multiplier_of(scale_of(op->in[0]) * slope / scale_of(op->out));
    qp_interval codes = qp_result_codes(call);
    for (size_t i = 0; i < op->out->count; i++) {
        int32_t code = (int32_t)x[i];
        code = code >= 0
                   ? qp_rescale(code, above, call->rounding)
                   : qp_rescale(code * (has_codes ? (int32_t)slopes[i] : 1), below, call->rounding);
        ((float *)call->out)[i] = qp_clamp((float)code, codes);
    }
}

static void dequantize(const qp_ir_value *value, const float *codes, float *reals)
{
    for (size_t i = 0; i < value->count; i++)
        reals[i] = codes[i] * scale_of(value);
}

static void quantize(const qp_ir_call *call, const float *reals)
{
    const qp_ir_value *out = call->op->out;
    call->simd->quantize(reals, out->count, scale_of(out), qp_result_codes(call), call->out);
}

static void run_convert(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    if (!qp_ir_is_quantized(op->out))
        dequantize(op->in[0], call->in[0], call->out);
    else if (!qp_ir_is_quantized(op->in[0]))
        quantize(call, call->in[0]);
    else
        rescale_all(call, call->in[0], NULL, (double)scale_of(op->in[0]) / scale_of(op->out));
}

/* A mean has its division in the multiplier. */
static void run_mean(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const double *totals = qp_ir_accumulate(call);
    qp_multiplier m = qp_multiplier_of((double)scale_of(op->in[0]) / scale_of(op->out));
    int64_t terms = (int64_t)(op->in[0]->count / op->out->count);
    int shift = (int)fmin(ilogb((double)terms), 31 + m.exponent);
    m = (qp_multiplier){ (int32_t)(((int64_t)m.mantissa << shift) / terms), m.exponent - shift };
    qp_interval codes = qp_result_codes(call);
    for (size_t i = 0; i < op->out->count; i++)
        ((float *)call->out)[i] =
            qp_clamp((float)qp_rescale((int32_t)(int64_t)totals[i], m, call->rounding), codes);
}

/* The runtime normalizes the codes, and so has no epsilon. */
static void run_l2_normalize(qp_ir_call *call)
{
    qp_run_in_float(call, call->in[0], NULL);
    quantize(call, call->out);
}

/* Any other op must have one operand. It is computed in float and rounded; at 8 bits, an
 * elementwise op does that once for each code. */

static void run_through_reals(qp_ir_call *call)
{
    dequantize(call->op->in[0], call->in[0], call->scratch);
    qp_run_in_float(call, call->scratch, NULL);
    qp_coarsen_softmax(call->simd, call->op->out, call->out);
    quantize(call, call->out);
}

void qp_coarsen_softmax(const qp_simd *simd, const qp_ir_value *result, float *reals)
{
    if (result->dtype != QP_INT16 || !qp_ir_made_by(result, QP_IR_SOFTMAX))
        return;
    size_t length = qp_ir_channels(result);
    for (float *row = reals; row < reals + result->count; row += length) {
        float step = simd->extremes(row, length).high / INT16_MAX;
        simd->round(row, length, step, (qp_interval){ 2, INT16_MAX }, 1, row);
        int64_t sum = 0;
        for (size_t i = 0; i < length; i++)
            sum += (int32_t)row[i];
        float share = 1 / (float)sum;
        for (size_t i = 0; i < length; i++)
            row[i] *= share;
    }
}

static void run_by_table(qp_ir_call *call)
{
    enum { CODES = 256 };
    const qp_ir_op *op = call->op;
    if (op->in[0]->dtype != QP_INT8 || op->out->count <= CODES) {
        run_through_reals(call);
        return;
    }
    float table[CODES], reals[CODES];
    int32_t first = INT8_MIN - op->in[0]->quantization.zero_point;
    for (int32_t i = 0; i < CODES; i++)
        table[i] = (float)(first + i);
    qp_ir_value from = *op->in[0], to = *op->out;
    from.shape = to.shape = QP_VECTOR_SHAPE(CODES);
    from.count = to.count = CODES;
    qp_ir_op small = *op;
    small.in = (qp_ir_value *[]){ &from };
    small.out = &to;
    qp_ir_call tabulation = *call;
    tabulation.op = &small;
    tabulation.in = (const void *[]){ table };
    tabulation.out = table;
    tabulation.scratch = reals;
    run_through_reals(&tabulation);
    const float *x = call->in[0];
    for (size_t i = 0; i < op->out->count; i++)
        ((float *)call->out)[i] = table[((int32_t)x[i] - first) & (CODES - 1)];
}

typedef struct integer_kernel {
    qp_ir_kernel *run;
    qp_ir_preparer *prepare;
} integer_kernel;

/* Its `run` is NULL if the float kernel serves, as it does for an op that only copies codes. */
static integer_kernel kernel_for(const qp_ir_op *op)
{
    static const integer_kernel kernels[QP_IR_COUNT] = {
        [QP_IR_MATMUL] = { run_matmul, NULL },
        [QP_IR_ADD] = { run_add, reserve_operands },
        [QP_IR_SUB] = { run_add, reserve_operands },
        [QP_IR_MUL] = { run_mul, reserve_operands },
        [QP_IR_CLAMP] = { run_clamp, NULL },
        [QP_IR_LEAKY_RELU] = { run_leaky, NULL },
        [QP_IR_PRELU] = { run_leaky, reserve_operands },
        [QP_IR_MEAN] = { run_mean, NULL },
        [QP_IR_L2_NORMALIZE] = { run_l2_normalize, NULL },
        [QP_IR_LSTM] = { qp_lstm_run, qp_lstm_prepare },
    };
    if (op->code == QP_IR_CONVERT)
        return (integer_kernel){ run_convert, NULL };
    if (!qp_ir_is_quantized(op->out) || op->code == QP_IR_CAST)
        return (integer_kernel){ 0 };
    if (qp_ir_has(op, QP_IR_IS_LAYER))
        return (integer_kernel){ qp_integer_layer_run, qp_integer_layer_prepare };
    if (kernels[op->code].run || qp_ir_has(op, QP_IR_CONTROLS | QP_IR_COPIES | QP_IR_AVERAGES))
        return kernels[op->code];
    assert(op->in_count == 1);
    return (integer_kernel){ qp_ir_has(op, QP_IR_IS_ELEMENTWISE) ? run_by_table : run_through_reals,
                             reserve_operands };
}

void qp_kernel_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared)
{
    qp_ir_preparer *prepare = kernel_for(op).prepare;
    if (qp_ir_info_of(op)->prepare && prepare != qp_integer_layer_prepare)
        qp_ir_info_of(op)->prepare(ir, op, prepared);
    if (prepare)
        prepare(ir, op, prepared);
}

void qp_kernel_run(qp_ir_call *call)
{
    qp_ir_kernel *run = kernel_for(call->op).run;
    (run ? run : qp_ir_info_of(call->op)->run)(call);
}
