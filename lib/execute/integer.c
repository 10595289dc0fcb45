#include "lib/execute/integer.h"

#include "lib/ir/families/movement.h"
#include "lib/ir/families/reductions.h"
#include "lib/kernels/elements.h"

#include <assert.h>
#include <sys/param.h>

qp_interval qp_code_range(qp_dtype dtype, qp_quantization quantization)
{
    return (qp_interval){ (float)(qp_dtype_least(dtype) - quantization.zero_point),
                          (float)(qp_dtype_greatest(dtype) - quantization.zero_point) };
}

static float scale_of(const qp_ir_value *value)
{
    return value->quantization.scale;
}

/* The codes that the result may have, with its fused activation. */
static qp_interval result_codes(const qp_ir_call *call)
{
    const qp_ir_value *out = call->op->out;
    qp_interval all = qp_code_range(out->dtype, out->quantization);
    return (qp_interval){ qp_clamp(roundf(call->clamp.low / scale_of(out)), all),
                          qp_clamp(roundf(call->clamp.high / scale_of(out)), all) };
}

/* Runs the float kernel of an op with one or two operands, with `first` in place of the first. A
 * layer's bias and the fused activation are left out. */
static void run_in_float(const qp_ir_call *call, const float *first, void *scratch)
{
    qp_ir_call plain = *call;
    plain.in = (const void *[]){ first, call->op->in_count > 1 ? call->in[1] : NULL, NULL };
    plain.scratch = scratch;
    plain.clamp = QP_UNBOUNDED;
    qp_ir_info_of(call->op)->run(&plain);
}

/* Layers. Float sums of whole numbers are exact below 2^24, so the float kernel does the products.
 * Where a sum could pass that, the operand is split into digits, and it runs once for each. */

typedef struct layer_rescaling {
    int32_t *bias, *mantissas, *exponents;
    float *factors;
    int digits, digit_bits;
    size_t float_scratch;
} layer_rescaling;

static void choose_digits(qp_ctx *ctx, const qp_ir_op *op, layer_rescaling *r)
{
    const qp_ir_value *weights = op->in[1];
    size_t channels = qp_ir_channels(weights);
    uint32_t *restrict above = qp_new_array(ctx, uint32_t, channels);
    uint32_t *restrict below = qp_new_array(ctx, uint32_t, channels);
    for (size_t first = 0; first < weights->count; first += channels) {
        const int8_t *restrict row = weights->weights->codes + first;
        for (size_t c = 0; c < channels; c++) {
            above[c] += (uint32_t)(row[c] > 0 ? row[c] : 0);
            below[c] += (uint32_t)(row[c] < 0 ? -row[c] : 0);
        }
    }
    qp_interval x = qp_code_range(op->in[0]->dtype, op->in[0]->quantization);
    double largest_sum = 0, magnitudes = 1;
    for (size_t c = 0; c < channels; c++) {
        double p = above[c], n = below[c];
        largest_sum = fmax(largest_sum, fmax(p * x.high - n * x.low, n * x.high - p * x.low));
        magnitudes = fmax(magnitudes, p + n);
    }
    int bits = 8 * (int)qp_dtype_size(op->in[0]->dtype);
    r->digit_bits = (int)fmax(1, fmin(bits, 23 - ilogb(magnitudes)));
    r->digits = largest_sum <= 0x1p24 ? 1 : (bits + r->digit_bits - 1) / r->digit_bits;
}

static void prepare_layer(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared)
{
    const qp_ir_weights *weights = op->in[1]->weights;
    size_t channels = qp_ir_channels(op->out);
    layer_rescaling *r = qp_new(ir->ctx, layer_rescaling);
    int32_t *numbers = qp_new_array(ir->ctx, int32_t, 3 * channels);
    *r = (layer_rescaling){ numbers, numbers + channels, numbers + 2 * channels,
                            qp_new_array(ir->ctx, float, channels),
                            .float_scratch = roundup(prepared->scratch_size, sizeof(int64_t)) };
    /* The runtime's dense layer with one scale multiplies the two scales in float. */
    bool is_rounded = op->code == QP_IR_DENSE && !(weights->per_channel && channels > 1);
    for (size_t c = 0; c < channels; c++) {
        double product = (double)scale_of(op->in[0]) * weights->scales[c];
        qp_multiplier m =
            qp_multiplier_of((is_rounded ? (float)product : product) / scale_of(op->out));
        r->bias[c] = (int32_t)((const int64_t *)op->in[2]->data)[c];
        r->mantissas[c] = m.mantissa;
        r->exponents[c] = m.exponent;
        r->factors[c] = (float)product / scale_of(op->out);
    }
    choose_digits(ir->ctx, op, r);
    prepared->rescaling = r;
    if (r->digits > 1)
        prepared->scratch_size =
            r->float_scratch + op->out->count * sizeof(int64_t) + qp_ir_size(op->in[0]);
}

/* Leaves the sums of the lowest digit in the result, and returns those of the others, or NULL. */
static const int64_t *multiply_digits(const qp_ir_call *call, const layer_rescaling *r)
{
    const float *x = call->in[0], *sums = call->out;
    if (r->digits == 1) {
        run_in_float(call, x, call->scratch);
        return NULL;
    }
    size_t in_count = call->op->in[0]->count, out_count = call->op->out->count;
    int64_t *carry = (int64_t *)((char *)call->scratch + r->float_scratch);
    float *digits = (float *)(carry + out_count);
    memset(carry, 0, out_count * sizeof *carry);
    for (int place = r->digits - 1; place >= 0; place--) {
        int32_t shift = place * r->digit_bits;
        int32_t mask = place == r->digits - 1 ? -1 : (1 << r->digit_bits) - 1;
        for (size_t i = 0; i < in_count; i++)
            digits[i] = (float)((int32_t)x[i] >> shift & mask);
        run_in_float(call, digits, call->scratch);
        if (qp_must_stop(call->ctx))
            break;
        for (size_t i = 0; place > 0 && i < out_count; i++)
            carry[i] += (int64_t)sums[i] * (INT64_C(1) << shift);
    }
    return carry;
}

static void run_layer(qp_ir_call *call)
{
    const qp_ir_value *out = call->op->out;
    const layer_rescaling *r = call->prepared->rescaling;
    qp_rescaling all = { call->out,
                         multiply_digits(call, r),
                         out->count / qp_ir_channels(out),
                         qp_ir_channels(out),
                         r->bias,
                         r->mantissas,
                         r->exponents,
                         r->factors,
                         result_codes(call),
                         call->rounding };
    /* A kernel that was stopped has left the rest of its result as it was. */
    if (qp_must_stop(call->ctx))
        return;
    if (out->dtype == QP_INT8) {
        call->simd->rescale(&all);
        return;
    }
    const int64_t *bias = call->in[2];
    for (size_t first = 0; first < out->count; first += all.columns)
        for (size_t c = 0, i = first; c < all.columns; c++, i++) {
            int64_t sum = (int64_t)all.sums[i] + (all.carry ? all.carry[i] : 0) + bias[c];
            qp_multiplier m = { r->mantissas[c], r->exponents[c] };
            all.sums[i] = qp_clamp((float)qp_rescale_wide(sum, m), all.clamp);
        }
}

/* `out` may be `in`. */
static void rescale_all(const qp_ir_call *call, const float *in, double real)
{
    qp_multiplier m = qp_multiplier_of(real);
    qp_interval codes = result_codes(call);
    for (size_t i = 0; i < call->op->out->count; i++)
        ((float *)call->out)[i] =
            qp_clamp((float)qp_rescale((int32_t)in[i], m, call->rounding), codes);
}

static void run_matmul(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    float *sums = call->out;
    run_in_float(call, call->in[0], call->scratch);
    double real = (double)(scale_of(op->in[0]) * scale_of(op->in[1])) / scale_of(op->out);
    qp_multiplier m = qp_multiplier_of(real);
    qp_interval codes = result_codes(call);
    for (size_t i = 0; i < op->out->count && (i || !qp_must_stop(call->ctx)); i++) {
        int64_t sum = (int64_t)sums[i];
        sums[i] =
            qp_clamp(op->out->dtype == QP_INT8 ? (float)qp_rescale((int32_t)sum, m, call->rounding)
                                               : (float)qp_rescale_wide(sum, m),
                     codes);
    }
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
        result_codes(call) });
}

static void run_mul(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    const float *a = whole_operand(call, 0), *b = whole_operand(call, 1);
    qp_multiplier m =
        qp_multiplier_of(scale_of(op->in[0]) * scale_of(op->in[1]) / scale_of(op->out));
    qp_interval codes = result_codes(call);
    for (size_t i = 0; i < op->out->count; i++)
        ((float *)call->out)[i] =
            qp_clamp((float)qp_rescale((int32_t)a[i] * (int32_t)b[i], m, call->rounding), codes);
}

static void run_clamp(qp_ir_call *call)
{
    rescale_all(call, call->in[0], scale_of(call->op->in[0]) / scale_of(call->op->out));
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
    qp_interval codes = result_codes(call);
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
    qp_interval codes = result_codes(call);
    for (size_t i = 0; i < out->count; i++) {
        float code = qp_clamp(roundf(reals[i] / scale_of(out)), codes);
        ((float *)call->out)[i] = isnan(code) ? 0 : code;
    }
}

static void run_convert(qp_ir_call *call)
{
    const qp_ir_op *op = call->op;
    if (!qp_ir_is_quantized(op->out))
        dequantize(op->in[0], call->in[0], call->out);
    else if (!qp_ir_is_quantized(op->in[0]))
        quantize(call, call->in[0]);
    else
        rescale_all(call, call->in[0], (double)scale_of(op->in[0]) / scale_of(op->out));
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
    qp_interval codes = result_codes(call);
    for (size_t i = 0; i < op->out->count; i++)
        ((float *)call->out)[i] =
            qp_clamp((float)qp_rescale((int32_t)(int64_t)totals[i], m, call->rounding), codes);
}

/* The runtime normalizes the codes, and so has no epsilon. */
static void run_l2_normalize(qp_ir_call *call)
{
    run_in_float(call, call->in[0], NULL);
    quantize(call, call->out);
}

/* Any other op must have one operand. It is computed in float and rounded; at 8 bits, an
 * elementwise op does that once for each code. */

static void run_through_reals(qp_ir_call *call)
{
    dequantize(call->op->in[0], call->in[0], call->scratch);
    run_in_float(call, call->scratch, NULL);
    quantize(call, call->out);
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
    };
    if (op->code == QP_IR_CONVERT)
        return (integer_kernel){ run_convert, NULL };
    if (!qp_ir_is_quantized(op->out) || op->code == QP_IR_CAST || qp_ir_has(op, QP_IR_CONTROLS))
        return (integer_kernel){ 0 };
    if (qp_ir_has(op, QP_IR_IS_LAYER))
        return (integer_kernel){ run_layer, prepare_layer };
    if (kernels[op->code].run || qp_ir_has(op, QP_IR_COPIES | QP_IR_AVERAGES))
        return kernels[op->code];
    assert(op->in_count == 1);
    return (integer_kernel){ qp_ir_has(op, QP_IR_IS_ELEMENTWISE) ? run_by_table : run_through_reals,
                             reserve_operands };
}

void qp_kernel_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared)
{
    if (qp_ir_info_of(op)->prepare)
        qp_ir_info_of(op)->prepare(ir, op, prepared);
    qp_ir_preparer *prepare = kernel_for(op).prepare;
    if (prepare)
        prepare(ir, op, prepared);
}

void qp_kernel_run(qp_ir_call *call)
{
    qp_ir_kernel *run = kernel_for(call->op).run;
    (run ? run : qp_ir_info_of(call->op)->run)(call);
}
