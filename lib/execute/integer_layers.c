#include "lib/execute/integer_layers.h"

#include "lib/execute/codes.h"
#include "lib/ir/families/layers.h"
#include "lib/kernels/dots/dots.h"

#include <sys/param.h>

enum { MOST_BYTES = 2 };

typedef struct integer_layer {
    int32_t *bias, *mantissas, *exponents;
    float *factors;
    int digits, digit_bits;
    size_t product_scratch; /* the carry lies after it */

    qp_ir_bands bands; /* with no dots, the float kernel multiplies */
    qp_digit bytes[MOST_BYTES];
    int32_t *starts[MOST_BYTES]; /* of the sums: they take out what a code of zero would add */
} integer_layer;

static void set_multipliers(qp_ctx *ctx, const qp_ir_op *op, integer_layer *l)
{
    const qp_ir_weights *weights = op->in[1]->weights;
    size_t channels = qp_ir_channels(op->out);
    l->bias = qp_new_array(ctx, int32_t, 3 * channels);
    l->mantissas = l->bias + channels;
    l->exponents = l->bias + 2 * channels;
    l->factors = qp_new_array(ctx, float, channels);
    /* The runtime's dense layer with one scale multiplies the two scales in float. */
    bool is_rounded = op->code == QP_IR_DENSE && !(weights->per_channel && channels > 1);
    float out_scale = op->out->quantization.scale;
    for (size_t c = 0; c < channels; c++) {
        double product = (double)op->in[0]->quantization.scale * weights->scales[c];
        qp_multiplier m = qp_multiplier_of((is_rounded ? (float)product : product) / out_scale);
        l->bias[c] = (int32_t)((const int64_t *)op->in[2]->data)[c];
        l->mantissas[c] = m.mantissa;
        l->exponents[c] = m.exponent;
        l->factors[c] = (float)product / out_scale;
    }
}

/* Of `rows` pixels of the result from `first`. */
static qp_rescaling rescaling_of(const qp_ir_call *call, size_t first, size_t rows)
{
    const integer_layer *l = call->prepared->rescaling;
    size_t channels = qp_ir_channels(call->op->out);
    return (qp_rescaling){ .sums = (float *)call->out + first * channels,
                           .are_integers = l->bands.dots != NULL,
                           .carry = l->digits > 1
                                        ? (int64_t *)((char *)call->scratch + l->product_scratch)
                                        : NULL,
                           .rows = rows,
                           .columns = channels,
                           .bias = l->bias,
                           .mantissas = l->mantissas,
                           .exponents = l->exponents,
                           .factors = l->factors,
                           .wide_bias = call->op->out->dtype == QP_INT8 ? NULL : call->in[2],
                           .clamp = qp_result_codes(call),
                           .rounding = call->rounding };
}

/* By dot products */

/* At 8 bits a sum may wrap around, as the runtime's does. At 16 it may not. */
static bool suits_dots(const qp_ir_op *op)
{
    const size_t most_exact_terms = INT32_MAX / (UINT8_MAX * -INT8_MIN);
    return qp_ir_info_of(op)->run == qp_ir_conv_run &&
           (op->in[0]->dtype == QP_INT8 || qp_ir_layer_of(op).depth <= most_exact_terms);
}

static void prepare_dots(const qp_ir *ir, const qp_ir_op *op, integer_layer *l,
                         qp_ir_prepared *prepared)
{
    const qp_ir_value *x = op->in[0];
    const qp_tiles *dots = qp_dots_choose(ir->simd);
    const qp_ir_bands b = l->bands = qp_ir_bands_of(ir->simd, op, dots);
    qp_ir_pack_codes(ir, op, &b, prepared);
    l->digits = x->dtype == QP_INT8 ? 1 : MOST_BYTES;
    l->digit_bits = 8;
    for (int place = 0; place < l->digits; place++) {
        l->bytes[place] = (qp_digit){ -(int32_t)qp_code_range(x->dtype, x->quantization).low,
                                      place * l->digit_bits, dots->least_code, dots->element_size };
        uint32_t zero = (uint32_t)qp_digit_of(&l->bytes[place], 0);
        int32_t *start = l->starts[place] = qp_new_array(ir->ctx, int32_t, (b.groups * b.outputs));
        for (size_t group = 0; group < b.groups; group++) {
            const uint32_t *sums = (const uint32_t *)qp_cache_aligned(prepared->packed) +
                                   (group + 1) * b.packed_size - b.outputs;
            for (size_t c = 0; c < b.outputs; c++)
                *start++ = (int32_t)(0 - zero * sums[c]);
        }
    }
    prepared->scratch_size = l->product_scratch = b.scratch_size;
    if (l->digits > 1)
        prepared->scratch_size +=
            b.most_lines * b.out_width * b.groups * b.outputs * sizeof(int64_t);
}

static void run_by_dots(const qp_ir_call *call, const integer_layer *l)
{
    for (qp_ir_bands b = l->bands; qp_ir_next_band(call, &b);) {
        qp_rescaling r = rescaling_of(call, b.line * b.out_width, b.lines * b.out_width);
        for (int place = l->digits - 1; place >= 0; place--) {
            qp_ir_multiply_band(call, &b, &l->bytes[place], l->starts[place]);
            if (place > 0)
                call->simd->carry_digit(&r, l->digit_bits, place == l->digits - 1);
        }
        call->simd->rescale(&r);
    }
}

/* By the float kernel */

static void choose_digits(qp_ctx *ctx, const qp_ir_op *op, integer_layer *r)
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

static void prepare_floats(const qp_ir *ir, const qp_ir_op *op, integer_layer *l,
                           qp_ir_prepared *prepared)
{
    qp_ir_info_of(op)->prepare(ir, op, prepared);
    choose_digits(ir->ctx, op, l);
    l->product_scratch = roundup(prepared->scratch_size, sizeof(int64_t));
    if (l->digits > 1)
        prepared->scratch_size =
            l->product_scratch + op->out->count * sizeof(int64_t) + qp_ir_size(op->in[0]);
}

static const float *digits_at(const qp_ir_call *call, const integer_layer *l, int place,
                              float *restrict digits)
{
    const float *x = call->in[0];
    int32_t shift = place * l->digit_bits;
    int32_t mask = place == l->digits - 1 ? -1 : (1 << l->digit_bits) - 1;
    for (size_t i = 0, count = call->op->in[0]->count; i < count; i++)
        digits[i] = (float)((int32_t)x[i] >> shift & mask);
    return digits;
}

static void run_by_floats(const qp_ir_call *call, const integer_layer *l)
{
    const qp_ir_value *out = call->op->out;
    qp_rescaling r = rescaling_of(call, 0, out->count / qp_ir_channels(out));
    for (int place = l->digits - 1; place >= 0; place--) {
        qp_run_in_float(call,
                        r.carry ? digits_at(call, l, place, (float *)(r.carry + out->count))
                                : call->in[0],
                        call->scratch);
        /* A kernel that was stopped has left the rest of its result as it was. */
        if (qp_must_stop(call->ctx))
            return;
        if (place > 0)
            call->simd->carry_digit(&r, l->digit_bits, place == l->digits - 1);
    }
    call->simd->rescale(&r);
}

void qp_integer_layer_prepare(const qp_ir *ir, const qp_ir_op *op, qp_ir_prepared *prepared)
{
    integer_layer *l = qp_new(ir->ctx, integer_layer);
    set_multipliers(ir->ctx, op, l);
    (suits_dots(op) ? prepare_dots : prepare_floats)(ir, op, l, prepared);
    prepared->rescaling = l;
}

void qp_integer_layer_run(qp_ir_call *call)
{
    const integer_layer *l = call->prepared->rescaling;
    (l->bands.dots ? run_by_dots : run_by_floats)(call, l);
}
