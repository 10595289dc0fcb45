#include "lib/quantize/precisions.h"

#include <sys/param.h>

#include "lib/options/precision.h"
#include "lib/quantize/exact.h"
#include "lib/quantize/loops.h"
#include "lib/quantize/states.h"
#include "lib/quantize/weights.h"

bool qp_works_on_reals(const qp_ir_op *op)
{
    return qp_ir_is_real(op->out) || qp_ir_is_real(qp_main_operand(op));
}

bool qp_takes_operands_bits(const qp_recipe *r, const qp_ir_op *op)
{
    return qp_has_rule(r->device, op, QP_SHARES_GRID) || qp_ir_has(op, QP_IR_DECIDES);
}

/* The bits of the quantizer that a value came through or, with `looks_ahead`, that reads it; 0 if
 * there is none. Ops that copy codes may lie between. */
static int trained_bits(const qp_recipe *r, const qp_ir_value *value, bool looks_ahead)
{
    enum { FARTHEST = 8 };
    for (int distance = 0; distance < FARTHEST; distance++) {
        const qp_ir_readers *readers = &r->readers[value->id];
        const qp_ir_op *op = !looks_ahead     ? value->producer
                             : readers->count ? readers->items[0]
                                              : NULL;
        if (op && qp_is_quantizer(op))
            return op->params.fake.bits;
        if (!op || !qp_has_rule(r->device, op, QP_SHARES_GRID))
            return 0;
        value = looks_ahead ? op->out : qp_main_operand(op);
    }
    return 0;
}

static void follow_training(const qp_recipe *r, const qp_ir_op *op, bool is_trained,
                            qp_op_recipe *o)
{
    int bits = qp_is_quantizer(op) ? op->params.fake.bits : trained_bits(r, op->out, true);
    for (size_t slot = 0; !qp_is_quantizer(op) && slot < op->in_count; slot++)
        bits = MAX(bits, trained_bits(r, op->in[slot], false));
    if (bits)
        o->bits = bits > 8 ? 16 : 8;
    int weight_bits = qp_ir_has(op, QP_IR_IS_LAYER) ? op->in[1]->trained_bits : 0;
    /* mode=convert stores some weights rounded, with no quantizer. */
    if (weight_bits)
        o->weight_bits = weight_bits > 4 ? 8 : 4;
    else if (is_trained && !r->has_samples && op->provenance.is_layer &&
             qp_ir_has(op, QP_IR_IS_LAYER) && !qp_lies_on_grid(r->ir, op->in[1]))
        *o = (qp_op_recipe){ .cause = QP_BY_TRAINING };
}

static void follow_options(const qp_recipe *r, const qp_ir_op *op, qp_precision_rules rules,
                           qp_op_recipe *o)
{
    const qp_precision_rule *rule = qp_precision_find(r->ir->ctx, rules, op->provenance.nodes);
    if (rule)
        *o = (qp_op_recipe){ (uint8_t)rule->precision.activation_bits,
                             (uint8_t)rule->precision.weight_bits, .cause = QP_BY_PRECISION };
    QP_EACH (name, op->provenance.nodes)
        if (!qp_options_select(r->ir->ctx, r->options, *name))
            *o = (qp_op_recipe){ .cause = QP_BY_EXCLUSION };
}

/* A power with a constant exponent for each channel is a table for each, if they are not too many.
 */
static bool is_few_tables(const qp_ir_op *op, int bits)
{
    enum { MOST_IN_INT8 = 512, MOST_IN_INT16 = 64 };
    return op->code == QP_IR_POW && op->in[1]->data &&
           qp_shapes_equal(&op->in[0]->shape, &op->out->shape) &&
           op->in[1]->count <= (bits == 8 ? MOST_IN_INT8 : MOST_IN_INT16);
}

static bool has_kernel(const qp_recipe *r, const qp_ir_op *op, int bits)
{
    const qp_ir_value *x = op->in[0];
    qp_interval range = r->values[op->out->id].range;
    if (op->code == QP_IR_CAST && bits)
        return !qp_ir_is_real(x) && range.low >= INT16_MIN && range.high <= INT16_MAX;
    for (size_t i = 0; op->code == QP_IR_FUNCTION && !bits && i < op->params.function.count; i++) {
        qp_ir_code step = op->params.function.steps[i].code;
        if (step && !r->device->kernels[step].types &&
            !(r->device->kernels[step].rules & QP_COMPOSED))
            return false;
    }
    /* Any function of one value can be a table. */
    bool is_function =
        qp_ir_has(op, QP_IR_IS_ELEMENTWISE) && (op->in_count == 1 || is_few_tables(op, bits));
    const qp_kernel *kernel = qp_kernel_of(r->device, op);
    bool takes_cast_codes = kernel->rules & QP_CODES_AS_INT32 && kernel->types & QP_KERNEL_INT32;
    return !bits || is_function || takes_cast_codes || kernel->rules & QP_COMPOSED ||
           qp_has_kernel(r->device, op, bits);
}

static bool has_ranges(const qp_recipe *r, const qp_ir_op *op)
{
    bool is_known = !qp_ir_is_real(op->out) || qp_is_known(r->values[op->out->id].range);
    for (size_t slot = 0; !qp_is_quantizer(op) && slot < op->in_count; slot++)
        is_known &=
            !qp_is_activation(op->in[slot]) || qp_is_known(r->values[op->in[slot]->id].range);
    return is_known;
}

static void follow_kernels(const qp_recipe *r, const qp_ir_op *op, qp_op_recipe *o)
{
    o->wanted_bits = o->bits;
    o->wanted_weight_bits = o->weight_bits;
    if (!has_kernel(r, op, o->bits)) {
        o->bits = o->bits == 0 ? 16 : has_kernel(r, op, 8) ? 8 : 0;
        o->cause = QP_BY_KERNELS;
    }
    if (o->bits && !has_ranges(r, op))
        *o = (qp_op_recipe){ .cause = QP_BY_NO_RANGE };
    /* Weights that were trained with a scale for each channel keep those. */
    if (qp_ir_has(op, QP_IR_IS_LAYER) && (!qp_takes_int4(r->device, op, o->bits) ||
                                          (op->in[1]->trained_bits && r->options->per_channel &&
                                           !qp_takes_channel_scales(r->device, op, 8, 4))))
        o->weight_bits = 8;
}

/* What the readers of a value want of it, also those behind ops that only move or compare codes. */
typedef struct demand {
    uint8_t bits; /* the most that any of them has */
    bool wants_float;
    bool is_float_by_option; /* the option `precision` keeps a reader in float */
    bool is_cast_to_indices;
} demand;

static bool inherits_bits(const qp_recipe *r, const qp_ir_op *op)
{
    return qp_takes_operands_bits(r, op) && r->ops[op->id].cause == QP_BY_DEFAULT;
}

static demand *find_demands(const qp_recipe *r)
{
    const qp_ir *ir = r->ir;
    demand *demands = qp_new_array(ir->ctx, demand, ir->values.count);
    QP_EACH (output, ir->outputs)
        demands[output->value->id].wants_float = r->values[output->value->id].is_float_end;
    for (size_t i = ir->ops.count; i-- > 0;) {
        const qp_ir_op *op = ir->ops.items[i];
        const qp_op_recipe *o = &r->ops[i];
        demand own = { o->bits, !o->bits, !o->bits && o->cause == QP_BY_PRECISION,
                       o->cause == QP_BY_INDICES };
        if (inherits_bits(r, op))
            own = qp_ir_is_real(op->out) ? demands[op->out->id] : (demand){ 0 };
        for (size_t slot = 0; slot < op->in_count; slot++) {
            demand *d = &demands[op->in[slot]->id];
            *d = (demand){ (uint8_t)MAX(d->bits, own.bits), d->wants_float || own.wants_float,
                           d->is_float_by_option || own.is_float_by_option,
                           d->is_cast_to_indices || own.is_cast_to_indices };
        }
    }
    return demands;
}

static void choose_input_bits(qp_recipe *r, const demand *demands)
{
    qp_ctx *ctx = r->ir->ctx;
    qp_strs missing = { 0 };
    QP_EACH (input, r->ir->inputs) {
        const demand *d = &demands[input->value->id];
        qp_value_recipe *v = &r->values[input->value->id];
        int bits = d->is_float_by_option ? 16
                   : d->bits             ? d->bits
                                         : (int)r->options->activation_bits;
        v->input_bits = d->is_cast_to_indices || v->is_float_end ? 0 : (uint8_t)bits;
        if (!input->value->readers && !qp_is_known(v->range))
            v->range = (qp_interval){ -1, 1 };
        if (qp_ir_is_real(input->value) && !d->is_cast_to_indices && !qp_is_known(v->range))
            qp_push(ctx, &missing, input->value->name);
    }
    if (missing.count)
        qp_fail_with_remedy(
            ctx, QP_ERR_MISSING_RANGES,
            (qp_remedy){
                .text = qp_format(ctx, "Send samples, or a ranges file such as {\"%.*s\": [0, 1]}",
                                  QP_SHOW(missing.items[0])) },
            "mode=tflite needs the range of each input, and has none for %s",
            qp_str_list(ctx, missing).data);
}

static void inherit_bits(qp_recipe *r, const qp_ir_op *op, const demand *d)
{
    int bits = 0;
    bool has_float_operand = false;
    for (size_t slot = 0; slot < op->in_count; slot++) {
        const qp_ir_value *x = op->in[slot];
        if (!qp_is_activation(x))
            continue;
        int own = x->producer ? r->ops[x->producer->id].bits : r->values[x->id].input_bits;
        bits = MAX(bits, own);
        has_float_operand |= !own;
    }
    qp_op_recipe *o = &r->ops[op->id];
    if (has_float_operand && (d->wants_float || qp_ir_has(op, QP_IR_DECIDES)))
        *o = (qp_op_recipe){ .cause = QP_BY_NEIGHBOURS };
    else if (bits || d->bits) {
        o->bits = (uint8_t)(bits && !has_float_operand ? bits : MAX(bits, d->bits));
        follow_kernels(r, op, o);
    }
}

static void mark_float_ends(qp_recipe *r, qp_precision_rules rules, qp_ir_ports ports)
{
    /* The option `io` does not apply to variables. */
    for (size_t i = 0; i < ports.count; i++)
        r->values[ports.items[i].value->id].is_float_end |=
            (r->options->io == QP_IO_FLOAT && i + r->ir->variable_count < ports.count) ||
            qp_precision_has_float_end(r->ir->ctx, rules, ports.items[i].key);
}

void qp_recipe_set_precisions(qp_recipe *r, qp_str precision)
{
    qp_precision_rules rules = qp_precision_parse(r->ir->ctx, precision);
    mark_float_ends(r, rules, r->ir->inputs);
    mark_float_ends(r, rules, r->ir->outputs);
    qp_share_float_ends(r);
    bool is_trained = QP_ANY(op, r->ir->ops, qp_is_quantizer(*op));
    const bool *is_exact = qp_find_exact_ops(r->ir);
    QP_EACH (each, r->ir->ops) {
        const qp_ir_op *op = *each;
        qp_op_recipe *o = &r->ops[op->id];
        *o = (qp_op_recipe){ 0 };
        if (!qp_works_on_reals(op))
            continue;
        o->bits = (uint8_t)r->options->activation_bits;
        o->weight_bits = op->provenance.is_layer ? (uint8_t)r->options->weight_bits : 8;
        follow_training(r, op, is_trained, o);
        if (!qp_is_quantizer(op))
            follow_options(r, op, rules, o);
        if (is_exact[op->id])
            *o = (qp_op_recipe){ .cause = QP_BY_INDICES };
        follow_kernels(r, op, o);
    }
    const demand *demands = find_demands(r);
    choose_input_bits(r, demands);
    QP_EACH (op, r->ir->ops)
        if (qp_leaves_loop(*op))
            r->ops[(*op)->id] = r->ops[(*op)->in[0]->producer->id];
        else if (qp_works_on_reals(*op) && inherits_bits(r, *op))
            inherit_bits(r, *op, &demands[(*op)->out->id]);
}
