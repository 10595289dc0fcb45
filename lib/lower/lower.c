#include "lib/lower/lower.h"

#include "lib/execute/integer.h"
#include "lib/ir/compose/boxes/suppression.h"
#include "lib/lower/codes.h"
#include "lib/lower/convert.h"
#include "lib/lower/functions.h"
#include "lib/lower/in_place.h"
#include "lib/lower/lstm.h"
#include "lib/lower/nest.h"
#include "lib/lower/variables.h"

#include <assert.h>

/* The runtime turns the bound of an activation into an int32 code, which overflows for a scale
 * under this. No code reaches a bound other than zero then. */
#define TINY_SCALE 0x1p-24F

static const qp_interval relu = { 0, INFINITY };

typedef struct lowering {
    const qp_recipe *recipe;
    qp_ir *ir; /* the quantized model, as far as it is built */
    qp_lowered result;
    bool keeps_layers_whole;
    qp_ir_values *conversions; /* by the id of a float value: what else it was converted to */
} lowering;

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

static bool has_coding(const qp_ir_value *value, qp_coding e)
{
    return value->dtype == e.dtype && qp_quantization_equal(value->quantization, e.grid);
}

/* Readers that want a float model's value in the same coding share one conversion. */
static qp_ir_value *converted(lowering *l, const qp_ir_value *x, qp_coding e)
{
    if (has_coding(counterpart(l, x), e))
        return counterpart(l, x);
    QP_EACH (known, l->conversions[x->id])
        if (has_coding(*known, e))
            return *known;
    qp_ir_value *result = qp_convert(l->ir, counterpart(l, x), e.dtype, e.grid);
    qp_push(l->ir->ctx, &l->conversions[x->id], result);
    return result;
}

static qp_ir_value *operand(lowering *l, const qp_ir_op *op, size_t slot)
{
    return converted(l, op->in[slot], l->recipe->ops[op->id].operands[slot]);
}

static qp_coding result_of(const lowering *l, const qp_ir_op *op)
{
    return l->recipe->values[op->out->id].coding;
}

/* Whether the op is quantized, and the device has no kernel for it at that width. */
static bool lacks_kernel(const lowering *l, const qp_ir_op *op)
{
    int bits = l->recipe->ops[op->id].bits;
    return bits && !qp_has_kernel(l->recipe->device, op, bits);
}

/* Adds a copy of a float op, with other operands and another type of result. */
static qp_ir_value *add_lowered(lowering *l, const qp_ir_op *op, qp_ir_value **in, size_t count,
                                qp_coding result)
{
    qp_ir_draft draft = qp_ir_draft_of(op);
    draft.in = in;
    draft.in_count = count;
    draft.dtype = result.dtype;
    draft.quantization = result.grid;
    if (result.grid.scale != 0 && result.grid.scale < TINY_SCALE)
        draft.clamp = op->clamp.low == 0 ? &relu : NULL;
    return qp_ir_add(l->ir, &draft);
}

/* The constant of a comparison: x < c becomes code < ceil(c / scale), and so on. It is int32, since
 * it may lie outside the codes. */
static qp_ir_value *threshold_codes(lowering *l, const qp_ir_op *op, size_t slot)
{
    qp_quantization q = l->recipe->ops[op->id].operands[slot].grid;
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

static qp_ir_value *lower_on_int32(lowering *l, const qp_ir_op *op)
{
    qp_ir_value **in = qp_new_array(l->ir->ctx, qp_ir_value *, op->in_count);
    for (size_t slot = 0; slot < op->in_count; slot++)
        if (!qp_ir_is_real(op->in[slot]))
            in[slot] = operand(l, op, slot);
        else if (op->in[slot]->data && qp_ir_has(op, QP_IR_DECIDES))
            in[slot] = threshold_codes(l, op, slot);
        else
            in[slot] = qp_ir_cast(l->ir, operand(l, op, slot), QP_INT32);
    qp_coding result = result_of(l, op);
    if (!qp_ir_is_real(op->out))
        return add_lowered(l, op, in, op->in_count, result);
    qp_ir_value *codes = add_lowered(l, op, in, op->in_count, (qp_coding){ .dtype = QP_INT32 });
    return qp_ir_add(l->ir, &(qp_ir_draft){ QP_IR_CAST, QP_IR_IN(codes), .dtype = result.dtype,
                                            .quantization = result.grid });
}

/* Each of these adds what computes an op, and returns its result. */
typedef qp_ir_value *handler(lowering *l, const qp_ir_op *op);

static qp_ir_value *lower_plainly(lowering *l, const qp_ir_op *op)
{
    const qp_device *device = l->recipe->device;
    if (lacks_kernel(l, op) && qp_has_rule(device, op, QP_CODES_AS_INT32))
        return lower_on_int32(l, op);
    if (lacks_kernel(l, op) && !qp_ir_has(op, QP_IR_COPIES))
        return qp_add_table(l->ir, device, op, operand(l, op, 0), result_of(l, op).grid);
    qp_ir_value **in = qp_new_array(l->ir->ctx, qp_ir_value *, op->in_count);
    for (size_t slot = 0; slot < op->in_count; slot++)
        in[slot] = operand(l, op, slot);
    return qp_fit_to_device(l->ir, device, add_lowered(l, op, in, op->in_count, result_of(l, op)));
}

static qp_ir_value *new_weights(qp_ir *ir, const qp_ir_value *floats, const qp_ir_weights *rounded)
{
    qp_ir_value *value = qp_ir_new_value(ir, QP_INT8, &floats->shape);
    value->weights = rounded;
    value->name = floats->name;
    return value;
}

static qp_ir_value *shared_weights(lowering *l, const qp_ir_value *floats, const qp_ir_weights *w)
{
    QP_EACH (known, l->conversions[floats->id])
        if ((*known)->weights == w)
            return *known;
    qp_ir_value *value = new_weights(l->ir, floats, w);
    qp_push(l->ir->ctx, &l->conversions[floats->id], value);
    return value;
}

/* A ReLU changes nothing if its operand is on the same grid, and no code lies beyond its bounds. */
static bool is_redundant_clamp(const qp_ir_op *op, const qp_ir_value *x, qp_quantization q)
{
    qp_interval codes = qp_code_range(x->dtype, q);
    return qp_quantization_equal(x->quantization, q) &&
           roundf(op->clamp.low / q.scale) <= codes.low &&
           roundf(op->clamp.high / q.scale) >= codes.high;
}

/* Takes a layer's fused activation off it, and applies that to its result. */
static qp_ir_value *unfuse_activation(lowering *l, qp_ir_op *layer)
{
    qp_ir_value *x = layer->out;
    qp_interval clamp = layer->clamp;
    bool is_redundant = qp_ir_is_quantized(x) ? is_redundant_clamp(layer, x, x->quantization)
                                              : qp_interval_equal(clamp, QP_UNBOUNDED);
    layer->clamp = QP_UNBOUNDED;
    if (is_redundant)
        return x;
    qp_ir_value *zero =
        qp_convert(l->ir, qp_ir_scalar(l->ir, QP_FLOAT32, 0), x->dtype, x->quantization);
    return qp_ir_add(l->ir, &(qp_ir_draft){ QP_IR_ADD, QP_IR_IN(x, zero),
                                            .quantization = x->quantization, .clamp = &clamp });
}

/* The runtime wants a bias even where it is zero. */
static qp_ir_value *lower_layer(lowering *l, const qp_ir_op *op)
{
    const qp_op_recipe *o = &l->recipe->ops[op->id];
    qp_ir_value *in[3] = { operand(l, op, 0) };
    int64_t depth = (int64_t)qp_ir_channels(in[0]);
    /* CMSIS-NN takes no vector. */
    if (in[0]->shape.rank < 2 ||
        (o->bits == 16 && qp_has_rule(l->recipe->device, op, QP_TWO_AXES_IN_INT16)))
        in[0] = qp_ir_reshape(l->ir, in[0], QP_SHAPE((int64_t)in[0]->count / depth, depth));
    in[1] = o->bits ? shared_weights(l, op->in[1], o->weights) : operand(l, op, 1);
    if (!o->bits && op->in_count > 2) {
        in[2] = operand(l, op, 2);
    } else {
        size_t channels = qp_ir_channels(op->out);
        qp_dtype dtype = o->bits == 16 ? QP_INT64 : o->bits ? QP_INT32 : QP_FLOAT32;
        in[2] = qp_ir_new_value(l->ir, dtype, &QP_VECTOR_SHAPE(channels));
        in[2]->data = o->bits ? (void *)o->bias : qp_new_array(l->ir->ctx, float, channels);
    }
    qp_ir_value *result = add_lowered(l, op, in, 3, result_of(l, op));
    l->result.layers[op->id] = o->bits ? result->producer : NULL;
    const qp_device *device = l->recipe->device;
    if (qp_has_rule(device, op, QP_IGNORES_ACTIVATION))
        result = unfuse_activation(l, result->producer);
    else if (o->bits && !l->keeps_layers_whole &&
             !qp_takes_groups(device, op, o->bits, o->weights->bits))
        result = qp_split_groups(l->ir, device, result->producer);
    return qp_ir_reshape(l->ir, result, &op->out->shape);
}

/* Where a ReLU6 would have to rescale, a plain ReLU does that first. It is often enough. */
static qp_ir_value *lower_clamp(lowering *l, const qp_ir_op *op)
{
    if (!l->recipe->ops[op->id].bits || lacks_kernel(l, op))
        return lower_plainly(l, op);
    qp_ir_value *x = operand(l, op, 0);
    qp_coding e = result_of(l, op);
    if (e.grid.scale < TINY_SCALE && op->clamp.low != 0)
        return qp_convert(l->ir, x, e.dtype, e.grid);
    if (qp_has_rule(l->recipe->device, op, QP_WRONG_IF_RESCALING) && !has_coding(x, e))
        x = qp_ir_add(l->ir, &(qp_ir_draft){ QP_IR_CLAMP, QP_IR_IN(x), .quantization = e.grid,
                                             .clamp = &relu });
    return is_redundant_clamp(op, x, e.grid) ? x : add_lowered(l, op, &x, 1, e);
}

/* With no kernel at 16 bits, it becomes x + min(x, 0) * (slope - 1). */
static qp_ir_value *lower_prelu(lowering *l, const qp_ir_op *op)
{
    if (!lacks_kernel(l, op))
        return lower_plainly(l, op);
    qp_ir *ir = l->ir;
    qp_ir_value *x = operand(l, op, 0), *factors = qp_ir_copy_constant(ir, op->in[1]);
    for (size_t i = 0; i < factors->count; i++)
        ((float *)factors->data)[i] -= 1;
    qp_quantization q = l->recipe->ops[op->id].operands[1].grid;
    qp_ir_value *zero = qp_convert(ir, qp_ir_scalar(ir, QP_FLOAT32, 0), QP_INT16, x->quantization);
    qp_ir_draft below = { QP_IR_MINIMUM, QP_IR_IN(x, zero), .quantization = x->quantization };
    qp_ir_draft change = { QP_IR_MUL,
                           QP_IR_IN(qp_ir_add(ir, &below), qp_convert(ir, factors, QP_INT16, q)),
                           .quantization = { x->quantization.scale * q.scale * 32768, 0 } };
    return qp_ir_add(ir, &(qp_ir_draft){ QP_IR_ADD, QP_IR_IN(x, qp_ir_add(ir, &change)),
                                         .quantization = result_of(l, op).grid });
}

/* An input may have the cast's type already: see narrow_inputs.h. */
static qp_ir_value *lower_cast(lowering *l, const qp_ir_op *op)
{
    qp_ir_value *x = operand(l, op, 0);
    if (l->recipe->ops[op->id].bits)
        return qp_quantize_integers(l->ir, x, result_of(l, op));
    if (qp_ir_is_quantized(x))
        return qp_convert(l->ir, x, QP_FLOAT32, (qp_quantization){ 0 });
    return x->dtype == op->out->dtype ? x : lower_plainly(l, op);
}

static qp_ir_value *lower_segments(lowering *l, const qp_ir_op *op)
{
    if (!lacks_kernel(l, op))
        return lower_plainly(l, op);
    qp_ir *ir = l->ir;
    qp_ir_value *x = operand(l, op, 0), *codes = qp_ir_cast(ir, x, QP_INT32);
    if (x->quantization.zero_point)
        codes = qp_ir_with_number(ir, QP_IR_SUB, codes, x->quantization.zero_point);
    qp_ir_value *in[] = { codes, operand(l, op, 1), operand(l, op, 2) };
    qp_ir_value *totals = add_lowered(l, op, in, 3, (qp_coding){ .dtype = QP_INT32 });
    totals =
        qp_quantize_integers(ir, totals, (qp_coding){ QP_INT16, { x->quantization.scale, 0 } });
    return qp_convert(ir, totals, result_of(l, op).dtype, result_of(l, op).grid);
}

static qp_ir_value *lower_suppression(lowering *l, const qp_ir_op *op)
{
    qp_ir_value **in = qp_new_array(l->ir->ctx, qp_ir_value *, op->in_count);
    for (size_t slot = 0; slot < op->in_count; slot++)
        in[slot] = operand(l, op, slot);
    in[0] = qp_ir_replace_empty_boxes(l->ir, in[0], in[1]);
    return add_lowered(l, op, in, op->in_count, result_of(l, op));
}

static qp_ir_value *lower_function(lowering *l, const qp_ir_op *op)
{
    return l->recipe->ops[op->id].bits ? lower_plainly(l, op)
                                       : qp_add_steps(l->ir, op, operand(l, op, 0));
}

static qp_ir_value *lower_quantizer(lowering *l, const qp_ir_op *op)
{
    return operand(l, op, 0);
}

static qp_ir_value *lower_after_loop(lowering *l, const qp_ir_op *op)
{
    const qp_fused_lstm *lstm = l->recipe->ops[op->in[1]->producer->id].lstm;
    return lstm ? qp_add_lstm_result(l->ir, l->result.values[lstm->cell.hidden->id], op)
                : lower_plainly(l, op);
}

/* The operator stands for the whole loop, and its result for the hidden state. */
static void lower_in_lstm(lowering *l, const qp_ir_op *op, const qp_fused_lstm *lstm)
{
    const qp_ir_value *hidden = lstm->cell.hidden;
    l->result.values[op->out->id] = qp_clone(l->ir->ctx, (qp_ir_value){ .dtype = QP_FLOAT32 });
    if (op != lstm->repeat)
        return;
    l->ir->provenance = hidden->producer->provenance;
    l->result.values[hidden->id] = qp_add_lstm(l->ir, lstm, operand(l, lstm->cell.row, 0),
                                               result_of(l, hidden->producer).grid);
}

static void lower_op(lowering *l, const qp_ir_op *op)
{
    static handler *const rows[QP_IR_COUNT] = {
        [QP_IR_CLAMP] = lower_clamp,
        [QP_IR_PRELU] = lower_prelu,
        [QP_IR_CAST] = lower_cast,
        [QP_IR_FUNCTION] = lower_function,
        [QP_IR_SUPPRESS] = lower_suppression,
        [QP_IR_SEGMENT_SUM] = lower_segments,
        [QP_IR_SEGMENT_MAX] = lower_segments,
        [QP_IR_SEGMENT_MIN] = lower_segments,
        [QP_IR_FAKE_QUANT] = lower_quantizer,
        [QP_IR_AFTER_LOOP] = lower_after_loop,
    };
    handler *lower = qp_ir_has(op, QP_IR_IS_LAYER) ? lower_layer : rows[op->code];
    l->ir->provenance = op->provenance;
    qp_ir_value *result = (lower ? lower : lower_plainly)(l, op);
    QP_EACH_RESULT (original, op) {
        assert(has_coding(result, l->recipe->values[original->id].coding));
        l->result.values[original->id] = result;
        result->name = result->producer ? original->name : result->name;
        result = result->next_result;
    }
}

/* The ends of a state keep the type in which its first value is stored. */
static bool is_held_as_number(const lowering *l, const qp_ir_value *end)
{
    return end->dtype == QP_BOOL && l->recipe->device->needs_numeric_ends &&
           !l->recipe->ir->states.count;
}

static void add_input(lowering *l, const qp_ir_port *input)
{
    qp_ir_value *value = counterpart(l, input->value);
    value->dtype = l->recipe->values[input->value->id].coding.dtype;
    value->quantization = l->recipe->values[input->value->id].coding.grid;
    qp_push(l->ir->ctx, &l->ir->inputs, (qp_ir_port){ input->key, value });
    if (is_held_as_number(l, value)) {
        value->dtype = QP_INT8;
        value->quantization.scale = 1;
        qp_ir_value *flat = qp_ir_reshape(l->ir, value, &QP_VECTOR_SHAPE(value->count));
        flat = qp_ir_with_number(l->ir, QP_IR_NOT_EQUAL, qp_ir_cast(l->ir, flat, QP_INT32), 0);
        l->result.values[input->value->id] = qp_ir_reshape(l->ir, flat, &value->shape);
    }
}

/* Each output is the result of an op of its own, as runtimes and their callers expect. */
static void add_output(lowering *l, const qp_ir_port *output, qp_coding e, bool is_variable)
{
    l->ir->provenance = (qp_ir_provenance){ 0 };
    qp_ir_value *value = converted(l, output->value, e);
    if (is_held_as_number(l, value))
        value = qp_ir_cast(l->ir, value, QP_INT8);
    if (!is_variable && (!value->producer || value->is_output))
        value =
            qp_ir_add(l->ir, &(qp_ir_draft){ QP_IR_RESHAPE, QP_IR_IN(value), .shape = value->shape,
                                             .quantization = value->quantization });
    qp_ir_add_output(l->ir, output->key, value);
}

static qp_lowered lower_model(const qp_recipe *recipe, bool keeps_layers_whole)
{
    const qp_ir *floats = recipe->ir;
    qp_ctx *ctx = floats->ctx;
    lowering l = { recipe, qp_ir_new(ctx), .keeps_layers_whole = keeps_layers_whole,
                   .conversions = qp_new_array(ctx, qp_ir_values, floats->values.count) };
    l.result = (qp_lowered){ l.ir, qp_new_array(ctx, qp_ir_value *, floats->values.count),
                             qp_new_array(ctx, qp_ir_op *, floats->ops.count), NULL };
    l.ir->largest_computed = 0; /* no op is folded into a constant */
    QP_EACH (input, floats->inputs)
        add_input(&l, input);
    QP_EACH (op, floats->ops)
        if (recipe->ops[(*op)->id].lstm)
            lower_in_lstm(&l, *op, recipe->ops[(*op)->id].lstm);
        else
            lower_op(&l, *op);
    for (size_t i = 0; i < floats->outputs.count; i++)
        add_output(&l, &floats->outputs.items[i], recipe->outputs[i],
                   qp_ir_is_variable_output(floats, i));
    l.ir->states = floats->states;
    l.ir->variable_count = floats->variable_count;
    qp_ir_prune(l.ir);
    qp_protect_shared_memory(l.ir, recipe->device);
    qp_check_table_count(ctx, qp_least_table_count(l.ir));
    l.result.file = qp_with_variables(qp_nest_loops(l.ir, recipe->device), recipe->device);
    return l.result;
}

qp_lowered qp_lower(const qp_recipe *recipe)
{
    return lower_model(recipe, false);
}

qp_lowered qp_lower_for_tuning(const qp_recipe *recipe)
{
    return lower_model(recipe, true);
}

void qp_lower_constants(const qp_lowered *lowered, const qp_recipe *recipe, const qp_ir_op *layer)
{
    const qp_op_recipe *o = &recipe->ops[layer->id];
    qp_ir_value **in = lowered->layers[layer->id]->in;
    if (in[1]->weights != o->weights)
        in[1] = new_weights(lowered->ir, layer->in[1], o->weights);
    in[2]->data = o->bias;
}

void qp_lowered_release(const qp_lowered *lowered)
{
    lowered->ir->outputs.count = 0;
    qp_ir_prune(lowered->ir);
}
