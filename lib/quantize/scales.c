#include "lib/quantize/scales.h"

#include "lib/quantize/loops.h"
#include "lib/quantize/lstm.h"
#include "lib/quantize/masks.h"
#include "lib/quantize/precisions.h"
#include "lib/quantize/states.h"
#include "lib/quantize/weights.h"

#include <float.h>

/* The op whose scales are being chosen. */
typedef struct choice {
    qp_recipe *recipe;
    qp_ir_weights *(*rounded)[2]; /* by the id of float weights: in 4 bits and in 8, once made */
    const qp_ir_op *op;
    int bits;
    qp_coding *in; /* at first, as `with_bits` gives them */
} choice;

static qp_coding by_range(const qp_recipe *r, const qp_ir_value *value, int bits)
{
    const qp_value_recipe *v = &r->values[value->id];
    qp_interval range = v->range;
    if (!v->is_given && bits == 16) {
        /* Doubling the range costs one bit of 16, and holds what the samples did not show. */
        range = (qp_interval){ fmaxf(2 * range.low, -FLT_MAX), fminf(2 * range.high, FLT_MAX) };
    } else if (!v->is_given && r->options->symmetric) {
        float step = fmaxf(range.high / 127, range.low / -128);
        range = (qp_interval){ -128 * step, 127 * step };
    }
    return (qp_coding){ qp_dtype_of_bits(bits), qp_quantization_for(range, bits) };
}

/* A value in 8 or 16 bits, or in float for 0. If it has that type, it keeps its grid. */
static qp_coding with_bits(const qp_recipe *r, const qp_ir_value *x, int bits)
{
    qp_coding have = r->values[x->id].coding, wanted = { .dtype = qp_dtype_of_bits(bits) };
    if (!qp_ir_is_real(x) || have.dtype == wanted.dtype)
        return have;
    if (bits && x->data)
        wanted.grid = qp_quantization_for(qp_range_of_constant(r, x), bits);
    return bits && !x->data ? by_range(r, x, bits) : wanted;
}

static qp_coding at_least(qp_coding e, float scale)
{
    e.grid.scale = fmaxf(e.grid.scale, scale);
    return e;
}

/* `least` is the smallest scale that the op's kernels compute correctly from its operands. */
static qp_coding result_with(const choice *c, float least)
{
    qp_quantization fixed = qp_kernel_of(c->recipe->device, c->op)->fixed;
    if (fixed.scale == 0)
        return at_least(by_range(c->recipe, c->op->out, c->bits), least);
    return c->bits == 8 ? (qp_coding){ QP_INT8, fixed } : (qp_coding){ QP_INT16, { 0x1p-15F, 0 } };
}

/* The smallest scale that a kernel can rescale this one to. */
static float finest_from(const choice *c, float scale)
{
    return scale / c->recipe->device->largest_multiplier;
}

/* Each of these may change the operands' codings, and returns the result's. */
typedef qp_coding chooser(const choice *c);

static qp_coding for_layer(const choice *c)
{
    qp_recipe *r = c->recipe;
    const qp_ir_value *weights = c->op->in[1];
    qp_op_recipe *o = &r->ops[c->op->id];
    qp_ir_weights **rounded = c->rounded[weights->id];
    o->weights = o->weight_bits == 4 && rounded[0] ? rounded[0] : rounded[1];
    bool per_channel = r->options->per_channel &&
                       qp_takes_channel_scales(r->device, c->op, c->bits, o->weight_bits);
    if (!o->weights || o->weights->per_channel != per_channel)
        o->weights = qp_round_weights(r->ir, weights, o->weight_bits, per_channel);
    rounded[o->weights->bits == 8] = o->weights;
    const float *bias = c->op->in_count > 2 ? c->op->in[2]->data : NULL;
    qp_recipe_set_bias(r, c->op, bias);

    /* A sum is shifted left before it is multiplied, and must not overflow then. */
    size_t channels = qp_ir_channels(weights);
    float unit = c->in[0].grid.scale * r->ir->simd->extremes(o->weights->scales, channels).high;
    qp_interval biases = bias ? r->ir->simd->extremes(bias, channels) : (qp_interval){ 0, 0 };
    float largest_sum = fmaxf(-biases.low, biases.high) +
                        unit * ldexpf((float)weights->count / (float)channels, c->bits + 7);
    return result_with(c, fmaxf(finest_from(c, unit), fminf(largest_sum * 0x1p-29F, unit * 1.01F)));
}

/* All the real operands get one grid: the one that they have, if they agree, or else the result's.
 */
static qp_coding for_one_grid(const choice *c)
{
    const qp_ir_op *op = c->op;
    qp_coding common = { .dtype = qp_dtype_of_bits(c->bits) };
    qp_interval all = { 0, 0 };
    bool agree = true;
    float coarsest = 0;
    for (size_t slot = 0; slot < op->in_count; slot++) {
        const qp_ir_value *x = op->in[slot];
        const qp_value_recipe *v = &c->recipe->values[x->id];
        if (!qp_ir_is_real(x) || (x->data && !qp_ir_is_real(op->out)))
            continue;
        agree &= v->coding.dtype == common.dtype &&
                 (common.grid.scale == 0 || qp_quantization_equal(common.grid, v->coding.grid));
        common.grid = v->coding.grid;
        if (v->coding.dtype == common.dtype)
            coarsest = fmaxf(coarsest, common.grid.scale);
        all = qp_interval_union(all, v->range);
    }
    if (!agree) {
        common.grid = qp_ir_has(op, QP_IR_DECIDES) ? qp_quantization_for(all, c->bits)
                                                   : by_range(c->recipe, op->out, c->bits).grid;
        common = at_least(common, finest_from(c, coarsest));
    }
    for (size_t slot = 0; slot < op->in_count; slot++)
        c->in[slot] = qp_ir_is_real(op->in[slot]) ? common : c->in[slot];
    return qp_ir_is_real(op->out) ? common : (qp_coding){ .dtype = op->out->dtype };
}

/* A table of 16-bit codes drops their last bits. So an operand with few codes in use, such as whole
 * numbers, is first scaled up by a power of two, which keeps each of them on an entry. */
static qp_coding for_table(const choice *c)
{
    float have = c->recipe->values[c->op->in[0]->id].coding.grid.scale;
    float own = by_range(c->recipe, c->op->in[0], c->bits).grid.scale;
    if (c->bits == 16 && have >= 2 * own)
        c->in[0].grid.scale = ldexpf(have, -ilogbf(fminf(have / own, 256)));
    return result_with(c, 0);
}

/* This serves any other kernel that rescales, too. The vector kernels of a sum narrow it to 16 bits
 * before they saturate it. */
static qp_coding for_sum(const choice *c)
{
    const qp_device *device = c->recipe->device;
    if (qp_has_rule(device, c->op, QP_NEEDS_COARSE_INPUT))
        c->in[0] = at_least(c->in[0], device->least_input_scale);
    float a = c->in[0].grid.scale, b = c->op->in_count > 1 ? c->in[1].grid.scale : 0;
    return result_with(c, c->bits == 16 ? fmaxf(a, b) / 8192
                                        : fmaxf(finest_from(c, fmaxf(a, b)), (a + b) / 126));
}

static qp_coding for_matrix_product(const choice *c)
{
    return result_with(c, c->in[0].grid.scale * c->in[1].grid.scale * 1.01F);
}

static qp_coding for_product(const choice *c)
{
    return c->bits == 16
               ? for_matrix_product(c)
               : result_with(c, finest_from(c, c->in[0].grid.scale * c->in[1].grid.scale));
}

static qp_coding for_leaky_relu(const choice *c)
{
    c->in[1] = with_bits(c->recipe, c->op->in[1], 0);
    return for_sum(c);
}

/* With no kernel it becomes x + min(x, 0) * (slope - 1), and the second grid is that factor's. */
static qp_coding for_prelu(const choice *c)
{
    float growth = c->in[1].grid.scale;
    if (!qp_has_kernel(c->recipe->device, c->op, c->bits)) {
        qp_interval slopes = qp_range_of_constant(c->recipe, c->op->in[1]);
        c->in[1].grid = qp_quantization_for((qp_interval){ slopes.low - 1, slopes.high - 1 }, 16);
        growth = c->in[1].grid.scale * 32768;
    }
    return result_with(c, finest_from(c, c->in[0].grid.scale * fmaxf(growth, 1)));
}

/* Over the pixels of an image, the built-in kernel cuts the operand's zero point down to whole
 * steps of the result, which shifts every mean by up to a step. With this scale it cuts nothing. */
static qp_coding for_mean(const choice *c)
{
    qp_coding result = for_sum(c);
    float zero = fabsf((float)c->in[0].grid.zero_point) * c->in[0].grid.scale;
    bool is_over_pixels = c->op->out->shape.rank == 4 && c->op->params.axes == (1 << 1 | 1 << 2);
    /* A pool keeps its operand's grid, which may cost one bit. */
    if (is_over_pixels && qp_has_rule(c->recipe->device, c->op, QP_BETTER_AS_POOL) &&
        !c->recipe->values[c->op->out->id].is_given && c->in[0].grid.scale <= 2 * result.grid.scale)
        return c->in[0];
    if (is_over_pixels && zero >= result.grid.scale && !c->recipe->values[c->op->out->id].is_given)
        result.grid.scale = zero / (floorf(zero / result.grid.scale) + 0x1p-10F);
    return result;
}

/* Its kernel fails on a negative number, so its operand gets no code for one. */
static qp_coding for_inverse_root(const choice *c)
{
    if (!qp_has_kernel(c->recipe->device, c->op, c->bits))
        return for_table(c);
    c->in[0].grid.zero_point = INT8_MIN;
    /* It shifts by up to 20 bits, and its largest result must not overflow. */
    return result_with(c, 0x1p-19F / sqrtf(c->in[0].grid.scale));
}

/* Integers and truth values become codes with a step of 1, in the narrowest type that holds twice
 * their range, since the samples may not show all that they can be. */
static qp_coding for_cast(const choice *c)
{
    qp_interval range = c->recipe->values[c->op->out->id].range;
    bool is_small = c->in[0].dtype == QP_BOOL || c->in[0].dtype == QP_INT8 ||
                    (2 * range.low >= INT8_MIN && 2 * range.high <= INT8_MAX);
    return c->in[0].grid.scale != 0 ? (qp_coding){ QP_INT8, { 1, INT8_MIN } }
                                    : (qp_coding){ is_small ? QP_INT8 : QP_INT16, { 1, 0 } };
}

/* The codes are joined as int32, and the totals become int16 codes with the operand's scale. */
static qp_coding for_segments(const choice *c)
{
    c->in[0] = at_least(c->in[0], by_range(c->recipe, c->op->out, 16).grid.scale);
    return c->bits == 16 ? c->in[0] : result_with(c, finest_from(c, c->in[0].grid.scale));
}

static qp_coding for_quantizer(const choice *c)
{
    return c->in[0] = result_with(c, 0);
}

/* After the first round it has a coding, which may be that of its next value. */
static qp_coding for_carried_state(const choice *c)
{
    qp_coding have = c->recipe->values[c->op->out->id].coding;
    return c->in[0] = have.grid.scale != 0 ? have : result_with(c, 0);
}

static chooser *chooser_of(const choice *c)
{
    static chooser *const rows[QP_IR_COUNT] = {
        [QP_IR_MATMUL] = for_matrix_product,
        [QP_IR_MUL] = for_product,
        [QP_IR_LEAKY_RELU] = for_leaky_relu,
        [QP_IR_PRELU] = for_prelu,
        [QP_IR_CAST] = for_cast,
        [QP_IR_FAKE_QUANT] = for_quantizer,
        [QP_IR_MEAN] = for_mean,
        [QP_IR_RSQRT] = for_inverse_root,
        [QP_IR_CARRY] = for_carried_state,
        [QP_IR_SEGMENT_SUM] = for_segments,
        [QP_IR_SEGMENT_MAX] = for_segments,
        [QP_IR_SEGMENT_MIN] = for_segments,
    };
    chooser *own = qp_ir_has(c->op, QP_IR_IS_LAYER) ? for_layer : rows[c->op->code];
    if (own)
        return own;
    if (qp_takes_operands_bits(c->recipe, c->op))
        return for_one_grid;
    return qp_has_kernel(c->recipe->device, c->op, c->bits) ? for_sum : for_table;
}

/* Inputs and outputs */

static qp_coding for_input(const qp_recipe *r, const qp_ir_value *x)
{
    const qp_ir_op *reader = x->readers == 1 && !x->is_output ? r->readers[x->id].items[0] : NULL;
    bool is_only_cast = reader && reader->code == QP_IR_CAST;
    /* Pixels that are only cast to float are codes with a step of 1. */
    if (is_only_cast && x->dtype == QP_UINT8 && qp_ir_is_real(reader->out) &&
        (r->ops[reader->id].bits || qp_has_rule(r->device, reader, QP_NO_WIDE_OR_UNSIGNED)))
        return (qp_coding){ QP_UINT8, { 1, 0 } };
    if (is_only_cast && reader->params.must_fit) /* see narrow_inputs in legalize.c */
        return (qp_coding){ .dtype = reader->out->dtype };
    return with_bits(r, x, r->values[x->id].input_bits);
}

/* 0 for float. The result of an op that the option `precision` keeps in float gets 16 bits. */
static int output_bits(const qp_recipe *r, const qp_ir_value *x)
{
    const qp_op_recipe *o = x->producer ? &r->ops[x->producer->id] : NULL;
    if (r->values[x->id].is_float_end || (!x->data && !qp_is_known(r->values[x->id].range)))
        return 0;
    if (!o)
        return x->data ? (int)r->options->activation_bits : r->values[x->id].input_bits;
    for (; o->cause == QP_BY_NEIGHBOURS && x->producer->in[0]->producer;
         o = &r->ops[x->producer->id])
        x = x->producer->in[0];
    return o->bits ? o->bits : o->cause == QP_BY_PRECISION ? 16 : (int)r->options->activation_bits;
}

/* From the codings of the inputs. */
static void choose_codings(choice *c)
{
    qp_recipe *r = c->recipe;
    const qp_ir *ir = r->ir;
    QP_EACH (op, ir->ops) {
        c->op = *op;
        c->bits = r->ops[c->op->id].bits;
        c->in = r->ops[c->op->id].operands = qp_new_array(ir->ctx, qp_coding, c->op->in_count);
        for (size_t slot = 0; slot < c->op->in_count; slot++)
            c->in[slot] = with_bits(r, c->op->in[slot],
                                    slot && qp_ir_has(c->op, QP_IR_IS_LAYER) ? 0 : c->bits);
        if (c->bits)
            r->values[c->op->out->id].coding = chooser_of(c)(c);
        qp_set_loop_codings(r, c->op);
    }
    r->outputs = qp_new_array(ir->ctx, qp_coding, ir->outputs.count);
    for (size_t i = 0; i < ir->outputs.count; i++) {
        const qp_ir_value *x = ir->outputs.items[i].value;
        r->outputs[i] =
            x->is_bytes ? (qp_coding){ QP_UINT8, { 1, 0 } } : with_bits(r, x, output_bits(r, x));
    }
}

void qp_recipe_set_scales(qp_recipe *r)
{
    /* One round settles a state, unless it is computed from the codes of another. */
    enum { MOST_ROUNDS = 4 };
    const qp_ir *ir = r->ir;
    QP_EACH (value, ir->values)
        r->values[(*value)->id].coding = (qp_coding){ .dtype = (*value)->dtype };
    QP_EACH (input, ir->inputs)
        r->values[input->value->id].coding = for_input(r, input->value);
    /* A state of integers keeps its type. */
    QP_EACH (state, ir->states) {
        const qp_ir_value *x = ir->inputs.items[state->input].value;
        if (!qp_ir_is_real(x))
            r->values[x->id].coding = (qp_coding){ .dtype = x->dtype };
    }
    choice c = { r, .rounded = qp_alloc(ir->ctx, ir->values.count, sizeof *c.rounded) };
    choose_codings(&c);
    for (int round = 0;
         round < MOST_ROUNDS && qp_adopt_state_codings(r) + qp_adopt_carried_codings(r); round++)
        choose_codings(&c);
    QP_EACH (op, ir->ops)
        if ((*op)->code == QP_IR_REPEAT)
            qp_recipe_fuse_lstm(r, *op);
    QP_EACH (state, ir->states)
        r->outputs[state->output] = r->values[ir->inputs.items[state->input].value->id].coding;
}
