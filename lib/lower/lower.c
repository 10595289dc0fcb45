#include "lib/lower/lower.h"

#include "lib/device/operators.h"
#include "lib/execute/integer.h"
#include "lib/lower/convert.h"
#include "lib/lower/functions.h"
#include "lib/lower/in_place.h"
#include "lib/quantize/masks.h"
#include "lib/quantize/precisions.h"
#include "lib/quantize/weights.h"

/* A kernel rescales by its operands' scales over its result's, and takes multipliers up to 128. */
#define LARGEST_MULTIPLIER 100.0F
/* For the operators with the rule QP_NEEDS_COARSE_INPUT. */
#define LEAST_INPUT_SCALE 0x1p-18F

static const qp_interval relu = { 0, INFINITY };

typedef struct lowering {
    const qp_recipe *recipe;
    qp_ir *ir; /* the quantized model, as far as it is built */
    qp_lowered result;
    qp_ir_values *conversions; /* by the id of a float value: what else it was converted to */
} lowering;

/* Operands */

/* The quantized model's value for a float one, before any conversion. A constant is still in
 * float. */
static qp_ir_value *counterpart(lowering *l, const qp_ir_value *x)
{
    qp_ir_value **value = &l->result.values[x->id];
    if (!*value) {
        *value = qp_ir_new_value(l->ir, x->dtype, &x->shape);
        (*value)->data = x->data;
        (*value)->name = x->name;
    }
    return *value;
}

static qp_ir_value *with_small_masks(lowering *l, const qp_ir_value *constant)
{
    qp_ir_value *copy = qp_ir_copy_constant(l->ir, constant);
    for (float *x = copy->data, *end = x + copy->count; x < end; x++)
        *x = fabsf(*x) < QP_MASK_MAGNITUDE ? *x : copysignf(l->recipe->mask_size, *x);
    return copy;
}

/* A float model's value in a type and on a grid. Readers that want the same share one conversion.
 */
static qp_ir_value *converted(lowering *l, const qp_ir_value *x, qp_dtype dtype, qp_quantization q)
{
    QP_EACH (known, l->conversions[x->id])
        if ((*known)->dtype == dtype && qp_quantization_equal((*known)->quantization, q))
            return *known;
    qp_ir_value *result = qp_convert(l->ir, counterpart(l, x), dtype, q);
    qp_push(l->ir->ctx, &l->conversions[x->id], result);
    return result;
}

/* An operand in 8 or 16 bits, or in float for 0. If it has that type, it keeps its grid. Otherwise
 * it gets the grid of its own range. */
static qp_ir_value *with_bits(lowering *l, const qp_ir_value *x, int bits)
{
    qp_dtype dtype = qp_dtype_of_bits(bits);
    if (!qp_ir_is_real(x) || counterpart(l, x)->dtype == dtype)
        return counterpart(l, x);
    if (!bits)
        return converted(l, x, dtype, (qp_quantization){ 0 });
    if (!x->data)
        return converted(l, x, dtype, qp_recipe_quantization(l->recipe, x, bits));
    bool is_masked = l->recipe->values[x->id].is_masked;
    qp_ir_value *reals = is_masked ? with_small_masks(l, x) : counterpart(l, x);
    qp_quantization own = qp_quantization_for(l->ir->simd->extremes(reals->data, x->count), bits);
    return is_masked ? qp_convert(l->ir, reals, dtype, own) : converted(l, x, dtype, own);
}

static qp_quantization at_least(qp_quantization q, float scale)
{
    return (qp_quantization){ fmaxf(q.scale, scale), q.zero_point };
}

static qp_quantization result_grid(const lowering *l, const qp_ir_op *op, int bits,
                                   float least_scale)
{
    qp_quantization fixed = qp_operator_for(op->code)->fixed;
    if (fixed.scale != 0)
        return bits == 8 ? fixed : (qp_quantization){ 0x1p-15F, 0 };
    return at_least(qp_recipe_quantization(l->recipe, op->out, bits), least_scale);
}

/* Adds a copy of a float op, with other operands and another type of result. */
static qp_ir_value *add_lowered(lowering *l, const qp_ir_op *op, qp_ir_value **in, size_t count,
                                qp_dtype dtype, qp_quantization q)
{
    qp_ir_draft draft = qp_ir_draft_of(op);
    draft.in = in;
    draft.in_count = count;
    draft.dtype = dtype;
    draft.quantization = q;
    /* The runtime turns a bound into an int32 code, which overflows for a tiny scale. No code
     * reaches a bound other than zero then. */
    if (q.scale != 0 && q.scale < 0x1p-24F) {
        draft.clamp = op->clamp.low == 0 ? &relu : NULL;
        draft.code = op->code == QP_IR_CLAMP && !draft.clamp ? QP_IR_CONVERT : op->code;
    }
    return qp_ir_add(l->ir, &draft);
}

static qp_ir_value **new_operands(const lowering *l, const qp_ir_op *op)
{
    return qp_new_array(l->ir->ctx, qp_ir_value *, op->in_count + 1);
}

/* Kinds of op */

static qp_ir_value *lower_in_float(lowering *l, const qp_ir_op *op)
{
    qp_ir_value **in = new_operands(l, op);
    size_t count = op->in_count;
    for (size_t slot = 0; slot < count; slot++)
        in[slot] = with_bits(l, op->in[slot], 0);
    if (op->code == QP_IR_FUNCTION)
        return qp_add_steps(l->ir, op, in[0]);
    if (qp_ir_has(op, QP_IR_IS_LAYER) && count == 2) {
        in[count++] =
            qp_ir_new_constant(l->ir, QP_FLOAT32, &QP_VECTOR_SHAPE(qp_ir_channels(op->out)));
        memset(in[2]->data, 0, qp_ir_size(in[2]));
    }
    return add_lowered(l, op, in, count, op->out->dtype, (qp_quantization){ 0 });
}

static qp_ir_value *rounded_weights(lowering *l, const qp_ir_value *weights, int bits)
{
    QP_EACH (known, l->conversions[weights->id])
        if ((*known)->weights && (*known)->weights->bits >= bits)
            return *known;
    qp_ir_value *result = qp_weights_value(
        l->ir, weights, qp_round_weights(l->ir, weights, bits, l->recipe->options->per_channel));
    qp_push(l->ir->ctx, &l->conversions[weights->id], result);
    return result;
}

static qp_ir_value *lower_layer(lowering *l, const qp_ir_op *op, const qp_op_recipe *o)
{
    qp_ir_value *x = with_bits(l, op->in[0], o->bits);
    const float *bias = op->in_count > 2 ? op->in[2]->data : NULL;
    qp_layer_constants c =
        qp_quantize_bias(l->ir, x, rounded_weights(l, op->in[1], o->weight_bits), bias);

    /* A sum is shifted left before it is multiplied, and must not overflow then. */
    size_t channels = qp_ir_channels(op->out);
    float unit =
        x->quantization.scale * l->ir->simd->extremes(c.weights->weights->scales, channels).high;
    qp_interval biases = bias ? l->ir->simd->extremes(bias, channels) : (qp_interval){ 0, 0 };
    float largest_sum = fmaxf(-biases.low, biases.high) +
                        unit * ldexpf((float)op->in[1]->count / (float)channels, o->bits + 7);
    float least_scale =
        fmaxf(unit / LARGEST_MULTIPLIER, fminf(largest_sum * 0x1p-29F, unit * 1.01F));
    qp_ir_value *y = add_lowered(l, op, (qp_ir_value *[]){ x, c.weights, c.bias }, 3, x->dtype,
                                 result_grid(l, op, o->bits, least_scale));
    l->result.layers[op->id] = y->producer;
    return y;
}

/* All the real operands get one grid: the one that they have, if they agree, or else the result's.
 */
static qp_quantization common_grid(lowering *l, const qp_ir_op *op, int bits)
{
    qp_quantization common = { 0 };
    qp_interval all = { 0, 0 };
    bool agree = true;
    float coarsest = 0;
    for (size_t slot = 0; slot < op->in_count; slot++) {
        const qp_ir_value *x = op->in[slot], *have = counterpart(l, x);
        if (!qp_ir_is_real(x) || (x->data && !qp_ir_is_real(op->out)))
            continue;
        agree &= have->dtype == qp_dtype_of_bits(bits) &&
                 (common.scale == 0 || qp_quantization_equal(common, have->quantization));
        common = have->quantization;
        if (have->dtype == qp_dtype_of_bits(bits))
            coarsest = fmaxf(coarsest, common.scale);
        all = qp_interval_union(all, l->recipe->values[x->id].range);
    }
    if (agree)
        return common;
    qp_quantization own = qp_ir_has(op, QP_IR_DECIDES)
                              ? qp_quantization_for(all, bits)
                              : qp_recipe_quantization(l->recipe, op->out, bits);
    return at_least(own, coarsest / LARGEST_MULTIPLIER);
}

/* The constant of a comparison: x < c becomes code < ceil(c / scale), and so on. It is int32, since
 * it may lie outside the codes. */
static qp_ir_value *threshold_codes(lowering *l, const qp_ir_op *op, size_t slot, qp_quantization q)
{
    const qp_ir_value *reals = op->in[slot];
    qp_ir_value *codes = qp_ir_new_constant(l->ir, QP_INT32, &reals->shape);
    for (size_t i = 0; i < reals->count; i++) {
        double code =
            fmax(fmin(qp_ir_get(reals, reals->data, i) / q.scale, 1e6), -1e6) + q.zero_point;
        qp_ir_set(codes, codes->data, i,
                  qp_ir_has(op, QP_IR_COMMUTES)             ? round(code)
                  : (op->code == QP_IR_LESS) == (slot == 1) ? ceil(code)
                                                            : floor(code));
    }
    return codes;
}

static qp_ir_value *lower_on_one_grid(lowering *l, const qp_ir_op *op, int bits)
{
    qp_quantization q = common_grid(l, op, bits);
    qp_dtype dtype = qp_dtype_of_bits(bits);
    bool casts = !qp_operator_of(op)->versions[bits == 8 ? QP_KERNEL_INT8 : QP_KERNEL_INT16];
    qp_ir_value **in = new_operands(l, op);
    for (size_t slot = 0; slot < op->in_count; slot++) {
        const qp_ir_value *x = op->in[slot];
        if (!qp_ir_is_real(x))
            in[slot] = counterpart(l, x);
        else if (casts && x->data && qp_ir_has(op, QP_IR_DECIDES))
            in[slot] = threshold_codes(l, op, slot, q);
        else if (casts)
            in[slot] = qp_ir_cast(l->ir, converted(l, x, dtype, q), QP_INT32);
        else
            in[slot] = converted(l, x, dtype, q);
    }
    if (!qp_ir_is_real(op->out))
        return add_lowered(l, op, in, op->in_count, op->out->dtype, (qp_quantization){ 0 });
    if (!casts)
        return add_lowered(l, op, in, op->in_count, dtype, q);
    qp_ir_value *codes = add_lowered(l, op, in, op->in_count, QP_INT32, (qp_quantization){ 0 });
    return qp_ir_add(
        l->ir, &(qp_ir_draft){ QP_IR_CAST, QP_IR_IN(codes), .dtype = dtype, .quantization = q });
}

/* PReLU has no 16-bit kernel, so it becomes x + min(x, 0) * (slope - 1). */
static qp_ir_value *lower_int16_prelu(lowering *l, const qp_ir_op *op, qp_ir_value *x)
{
    qp_ir *ir = l->ir;
    qp_ir_value *factors = qp_ir_copy_constant(ir, op->in[1]);
    for (size_t i = 0; i < factors->count; i++)
        ((float *)factors->data)[i] -= 1;
    qp_quantization q = qp_quantization_for(ir->simd->extremes(factors->data, factors->count), 16);
    qp_ir_value *zero = qp_convert(ir, qp_ir_scalar(ir, QP_FLOAT32, 0), QP_INT16, x->quantization);
    qp_ir_draft below = { QP_IR_MINIMUM, QP_IR_IN(x, zero), .quantization = x->quantization };
    qp_ir_draft change = { QP_IR_MUL,
                           QP_IR_IN(qp_ir_add(ir, &below), qp_convert(ir, factors, QP_INT16, q)),
                           .quantization = { x->quantization.scale * q.scale * 32768, 0 } };
    float coarsest = fmaxf(x->quantization.scale, change.quantization.scale);
    qp_ir_draft sum = { QP_IR_ADD, QP_IR_IN(x, qp_ir_add(ir, &change)),
                        .quantization = result_grid(l, op, 16, coarsest / LARGEST_MULTIPLIER) };
    return qp_ir_add(ir, &sum);
}

/* The smallest scale of a result that the op's kernels compute correctly from these operands. */
static float least_result_scale(const qp_ir_op *op, qp_ir_value *const *in)
{
    float a = in[0]->quantization.scale, b = op->in_count > 1 ? in[1]->quantization.scale : 0;
    bool is_int16 = in[0]->dtype == QP_INT16;
    if (op->code == QP_IR_MATMUL || (op->code == QP_IR_MUL && is_int16))
        return a * b * 1.01F;
    if (op->code == QP_IR_MUL || op->code == QP_IR_PRELU)
        return a * (op->code == QP_IR_MUL ? b : fmaxf(b, 1)) / LARGEST_MULTIPLIER;
    /* The vector kernels of a sum narrow it to 16 bits before they saturate it. */
    return is_int16 ? fmaxf(a, b) / 8192 : fmaxf(fmaxf(a, b) / LARGEST_MULTIPLIER, (a + b) / 126);
}

/* Over the pixels of an image, the built-in kernel cuts the operand's zero point down to whole
 * steps of the result, which shifts every mean by up to a step. With this scale it cuts nothing. */
static float scale_of_mean(const qp_ir_op *op, qp_quantization x, float least)
{
    float zero = fabsf((float)x.zero_point) * x.scale;
    bool is_over_pixels = op->out->shape.rank == 4 && op->params.axes == (1 << 1 | 1 << 2);
    return is_over_pixels && zero >= least ? zero / (floorf(zero / least) + 0x1p-10F) : least;
}

/* A ReLU changes nothing if its operand is on the same grid, and no code lies beyond its bounds. */
static bool is_redundant_clamp(const qp_ir_op *op, const qp_ir_value *x, qp_quantization q)
{
    qp_interval codes = qp_code_range(x->dtype, q);
    return qp_quantization_equal(x->quantization, q) &&
           roundf(op->clamp.low / q.scale) <= codes.low &&
           roundf(op->clamp.high / q.scale) >= codes.high;
}

/* Where a ReLU6 would have to rescale, a plain ReLU does that first. It is often enough. */
static qp_ir_value *lower_clamp(lowering *l, const qp_ir_op *op, qp_ir_value *x, qp_quantization q)
{
    if (qp_operator_of(op)->rules & QP_WRONG_IF_RESCALING &&
        !qp_quantization_equal(x->quantization, q))
        x = qp_ir_add(
            l->ir, &(qp_ir_draft){ QP_IR_CLAMP, QP_IR_IN(x), .quantization = q, .clamp = &relu });
    return is_redundant_clamp(op, x, q) ? x : add_lowered(l, op, &x, 1, x->dtype, q);
}

/* A table of 16-bit codes drops their last bits. So an operand with few codes in use, such as whole
 * numbers, is first scaled up by a power of two, which keeps each of them on an entry. */
static qp_ir_value *table_operand(lowering *l, const qp_ir_value *x, int bits)
{
    float have = counterpart(l, x)->quantization.scale;
    float own = qp_recipe_quantization(l->recipe, x, bits).scale;
    return bits == 16 && have >= 2 * own
               ? converted(l, x, QP_INT16,
                           (qp_quantization){ ldexpf(have, -ilogbf(fminf(have / own, 256))), 0 })
               : with_bits(l, x, bits);
}

static qp_ir_value *lower_rescaling(lowering *l, const qp_ir_op *op, int bits)
{
    qp_ir_value *in[2] = { with_bits(l, op->in[0], bits) };
    if (op->in_count > 1)
        in[1] = with_bits(l, op->in[1], op->code == QP_IR_LEAKY_RELU ? 0 : bits);
    if (qp_has_rule(op->code, QP_NEEDS_COARSE_INPUT) &&
        in[0]->quantization.scale < LEAST_INPUT_SCALE)
        in[0] =
            converted(l, op->in[0], in[0]->dtype, at_least(in[0]->quantization, LEAST_INPUT_SCALE));
    bool has_kernel = qp_operator_of(op)->versions[qp_kernel_type_of(in[0])];
    if (!has_kernel && op->code == QP_IR_PRELU)
        return lower_int16_prelu(l, op, in[0]);
    if (!has_kernel)
        return qp_add_table(l->ir, op, table_operand(l, op->in[0], bits),
                            result_grid(l, op, bits, 0));
    qp_quantization q = result_grid(l, op, bits, least_result_scale(op, in));
    if (op->code == QP_IR_MEAN && bits == 8 && !l->recipe->values[op->out->id].is_given)
        q.scale = scale_of_mean(op, in[0]->quantization, q.scale);
    return op->code == QP_IR_CLAMP ? lower_clamp(l, op, in[0], q)
                                   : add_lowered(l, op, in, op->in_count, in[0]->dtype, q);
}

static qp_ir_value *lower_op(lowering *l, const qp_ir_op *op)
{
    const qp_op_recipe *o = &l->recipe->ops[op->id];
    if (op->code == QP_IR_CAST && counterpart(l, op->in[0])->dtype == QP_INT32 &&
        op->out->dtype == QP_INT32)
        return counterpart(l, op->in[0]);
    if (!o->bits)
        return lower_in_float(l, op);
    if (op->code == QP_IR_FAKE_QUANT)
        return converted(l, op->in[0], qp_dtype_of_bits(o->bits), result_grid(l, op, o->bits, 0));
    if (op->code == QP_IR_CAST)
        return qp_quantize_integers(l->ir, counterpart(l, op->in[0]),
                                    l->recipe->values[op->out->id].range);
    if (qp_ir_has(op, QP_IR_IS_LAYER))
        return lower_layer(l, op, o);
    return qp_takes_operands_bits(op) ? lower_on_one_grid(l, op, o->bits)
                                      : lower_rescaling(l, op, o->bits);
}

/* Inputs and outputs */

/* The cast that is the only reader of an input; NULL if there is none. */
static const qp_ir_op *only_cast(const qp_recipe *r, const qp_ir_value *x)
{
    const qp_ir_op *reader = x->readers == 1 && !x->is_output ? r->readers[x->id].items[0] : NULL;
    return reader && reader->code == QP_IR_CAST ? reader : NULL;
}

static void add_input(lowering *l, const qp_ir_port *input)
{
    const qp_ir_value *x = input->value;
    qp_ir_value *value = counterpart(l, x);
    const qp_ir_op *cast = only_cast(l->recipe, x);
    int bits = l->recipe->values[x->id].input_bits;
    if (qp_ir_is_real(x) && bits) {
        value->dtype = qp_dtype_of_bits(bits);
        value->quantization = qp_recipe_quantization(l->recipe, x, bits);
    } else if (x->dtype == QP_UINT8 && cast && l->recipe->ops[cast->id].bits) {
        /* Pixels that are only cast to float are codes with a step of 1. */
        value->quantization = (qp_quantization){ 1, 0 };
    } else if (cast && cast->params.must_fit) {
        value->dtype = cast->out->dtype; /* see narrow_inputs.h */
    }
    qp_push(l->ir->ctx, &l->ir->inputs, (qp_ir_port){ input->key, value });
}

/* 0 for float. The result of an op that the option `precision` keeps in float gets 16 bits. */
static int output_bits(const lowering *l, const qp_ir_value *x)
{
    const qp_recipe *r = l->recipe;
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

/* Each output is the result of an op of its own, as runtimes and their callers expect. */
static void add_output(lowering *l, const qp_ir_port *output)
{
    l->ir->provenance = (qp_ir_provenance){ 0 };
    qp_ir_value *value = with_bits(l, output->value, output_bits(l, output->value));
    if (!value->producer || value->is_output)
        value =
            qp_ir_add(l->ir, &(qp_ir_draft){ QP_IR_RESHAPE, QP_IR_IN(value), .shape = value->shape,
                                             .quantization = value->quantization });
    qp_ir_add_output(l->ir, output->key, value);
}

qp_lowered qp_lower(const qp_recipe *recipe)
{
    const qp_ir *floats = recipe->ir;
    qp_ctx *ctx = floats->ctx;
    lowering l = { recipe, qp_ir_new(ctx),
                   .conversions = qp_new_array(ctx, qp_ir_values, floats->values.count) };
    l.result = (qp_lowered){ l.ir, qp_new_array(ctx, qp_ir_value *, floats->values.count),
                             qp_new_array(ctx, qp_ir_op *, floats->ops.count) };
    l.ir->largest_computed = 0; /* no op is folded into a constant */
    QP_EACH (input, floats->inputs)
        add_input(&l, input);
    QP_EACH (op, floats->ops) {
        l.ir->provenance = (*op)->provenance;
        qp_ir_value *result = lower_op(&l, *op);
        QP_EACH_RESULT (original, *op) {
            l.result.values[original->id] = result;
            result->name = result->producer ? original->name : result->name;
            result = result->next_result;
        }
    }
    QP_EACH (output, floats->outputs)
        add_output(&l, output);
    qp_ir_prune(l.ir);
    qp_protect_shared_memory(l.ir);
    qp_check_table_count(ctx, qp_least_table_count(l.ir));
    return l.result;
}

void qp_lowered_release(const qp_lowered *lowered)
{
    QP_EACH (value, lowered->ir->values)
        if ((*value)->weights)
            qp_release(lowered->ir->ctx, (*value)->weights->codes, (*value)->count);
}
