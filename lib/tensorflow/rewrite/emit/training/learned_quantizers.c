/* A range of weights is this step's. A range of activations is a moving average that starts from
 * zero, and is divided by the weight that it has gathered so far:
 *
 *     biased -= (biased - batch) * (1 - decay);  bound = biased / (1 - decay ^ ++local_step)
 *
 * A range that holds its peak is `biased` itself, which moves the whole way to a batch beyond it.
 * The variables have the names that they have in tf.contrib.quantize. */
#include "lib/tensorflow/rewrite/emit/training/learned_quantizers.h"

#include "lib/tensorflow/rewrite/emit/quantizers.h"
#include "lib/tensorflow/rewrite/emit/training/assignments.h"

#include <math.h>

/* The converter cannot take a range of no width, such as a dead channel's. */
static const float LEAST_HIGH = 1e-5F;

enum { LOW, HIGH };

static const struct side {
    const char *variable, *batch, *bound;
    qp_op reduce;
} sides[] = {
    [LOW] = { "min", "BatchMin", "low", QP_OP_MIN },
    [HIGH] = { "max", "BatchMax", "high", QP_OP_MAX },
};

typedef struct bound_variables {
    qp_variable_def value;
    qp_node *biased, *local_step;
} bound_variables;

typedef struct range {
    qp_tensor bounds[2];
} range;

typedef struct learner {
    bool trains;
    qp_tensor active, least[2], one, decay, rate, flat, first_axis;
    qp_map variables; /* by their scope */
    range *ranges;    /* by quantizer */
} learner;

static void build_shared(qp_builder *b, learner *l)
{
    const qp_options *options = b->plan->options;
    if (options->quant_delay > 0)
        l->active = qp_build_step_reached(b, "quant_delay", options->quant_delay);
    l->least[LOW] = qp_build_scalar(b, "zero", 0);
    l->least[HIGH] = options->rules == QP_RULES_FULL ? qp_build_scalar(b, "least_high", LEAST_HIGH)
                                                     : l->least[LOW];
    l->one = qp_build_scalar(b, "one", 1);
    float rate = (float)(1 - options->ema_decay);
    l->rate = qp_build_scalar(b, "ema_rate", rate);
    l->decay = qp_build_scalar(b, "ema_decay", 1 - rate);
    l->flat = qp_build_ints(b, "flat", &QP_VECTOR_SHAPE(-1));
    l->first_axis = qp_build_ints(b, "first_axis", &QP_VECTOR_SHAPE(0));
}

static qp_variable_def build_variable(qp_builder *b, const char *name, const qp_shape *shape,
                                      float value)
{
    qp_str initial = qp_concat(b->ctx, qp_str_of(name), QP_STR("/Initializer/Const"));
    return qp_build_variable(b, name, qp_build_filled(b, initial.data, shape, value));
}

static const bound_variables *variables_of(qp_builder *b, learner *l, const qp_quantizer *quantizer)
{
    qp_shape shape = quantizer->per_channel ? QP_VECTOR_SHAPE(quantizer->match->weights.channels)
                                            : QP_SCALAR_SHAPE;
    void **slot = qp_map_slot(b->ctx, &l->variables, quantizer->variables);
    bound_variables *both = *slot;
    qp_shape known = both ? qp_attr_shape(both->value.node, "shape") : QP_UNKNOWN_SHAPE;
    if (both && qp_shape_count(&known) == qp_shape_count(&shape))
        return both;
    *slot = both = qp_new_array(b->ctx, bound_variables, 2);
    qp_builder home = qp_builder_in(b, quantizer->variables, NULL);
    for (int side = LOW; side <= HIGH; side++) {
        both[side].value = build_variable(&home, sides[side].variable, &shape,
                                          side == LOW ? quantizer->low : quantizer->high);
        if (!l->trains || quantizer->range != QP_RANGE_AVERAGE)
            continue;
        qp_builder inner =
            qp_builder_in(b, qp_name_in(b->ctx, home.scope, both[side].value.node->name), NULL);
        both[side].biased = build_variable(&inner, "biased", &shape, 0).node;
        both[side].local_step = build_variable(&inner, "local_step", &shape, 0).node;
    }
    return both;
}

/* This step's range, which includes zero. */
static range build_batch_range(qp_builder *b, const learner *l, const qp_quantizer *quantizer,
                               qp_tensor input)
{
    qp_tensor values =
        quantizer->per_channel
            ? qp_build_reshape(b, "values", input,
                               &(qp_shape){ 2, { -1, quantizer->match->weights.channels } })
            : qp_build(b, "values", QP_OP_RESHAPE, input, l->flat);
    range batch;
    for (int side = LOW; side <= HIGH; side++)
        batch.bounds[side] =
            qp_build(b, sides[side].batch, sides[side].reduce, values, l->first_axis);
    qp_tensor low = batch.bounds[LOW], high = batch.bounds[HIGH];
    if (!quantizer->symmetric)
        return (range){ { qp_build(b, "low", QP_OP_MINIMUM, low, l->least[LOW]),
                          qp_build(b, "high", QP_OP_MAXIMUM, high, l->least[HIGH]) } };
    /* A full range has one level more below zero than above. */
    qp_tensor ratio =
        qp_build_scalar(b, "ratio", quantizer->narrow ? -1 : ldexpf(2, -quantizer->bits) - 1);
    high =
        qp_build(b, "larger", QP_OP_MAXIMUM, high, qp_build(b, "mirrored", QP_OP_MUL, low, ratio));
    high = qp_build(b, "high", QP_OP_MAXIMUM, high, l->least[HIGH]);
    return (range){ { qp_build(b, "low", QP_OP_REAL_DIV, high, ratio), high } };
}

static qp_tensor build_average(qp_builder *b, const learner *l, const qp_quantizer *quantizer,
                               int side, const bound_variables *variables, qp_tensor batch)
{
    /* A reference is read by the op that takes it. A resource is read anew in each turn of a loop.
     */
    qp_tensor biased = !qp_has_trait(variables->biased, QP_GIVES_REFERENCE)
                           ? qp_build_read(b, "biased", variables->biased, batch.node)
                           : qp_output(variables->biased);
    qp_tensor gap = qp_build(b, "gap", QP_OP_SUB, biased, batch);
    qp_tensor change = qp_build(b, "change", QP_OP_MUL, gap, l->rate);
    if (quantizer->holds_peak)
        change = qp_build(b, "peak", side == LOW ? QP_OP_MAXIMUM : QP_OP_MINIMUM, change, gap);
    qp_tensor sum =
        qp_build_update(b, "sum", QP_OP_ASSIGN_SUB_VARIABLE, variables->biased, change, NULL);
    if (quantizer->holds_peak)
        return sum;
    /* It counts the batches that it saw: each turn of a loop, and none in a branch not taken. */
    qp_tensor steps = qp_build_update(b, "steps", QP_OP_ASSIGN_ADD_VARIABLE, variables->local_step,
                                      l->one, batch.node);
    qp_tensor weight =
        qp_build(b, "weight", QP_OP_SUB, l->one, qp_build(b, "rest", QP_OP_POW, l->decay, steps));
    return qp_build(b, "average", QP_OP_REAL_DIV, sum, weight);
}

static qp_tensor build_cover(qp_builder *b, const learner *l, const qp_quantizer *quantizer,
                             int side, qp_tensor own)
{
    qp_tensors bounds = { 0 };
    qp_push(b->ctx, &bounds, own);
    QP_EACH (each, quantizer->covers) {
        const qp_quantizer *other = *each;
        qp_tensor bound = other->range == QP_RANGE_FIXED
                              ? qp_build_scalar(b, "fixed", side == LOW ? other->low : other->high)
                              : l->ranges[other->index].bounds[side];
        qp_push(b->ctx, &bounds, bound);
    }
    qp_tensor all = qp_build_variadic(b, "all", QP_OP_PACK, bounds.items, bounds.count);
    return qp_build(b, "cover", sides[side].reduce, all, l->first_axis);
}

static range build_learning(qp_builder *b, const learner *l, const qp_quantizer *quantizer,
                            const bound_variables *variables, qp_tensor input)
{
    range learned = build_batch_range(b, l, quantizer, input);
    for (int side = LOW; side <= HIGH; side++) {
        qp_builder inner = qp_builder_in(
            b, qp_name_in(b->ctx, b->scope, qp_str_of(sides[side].bound)), b->neighbor);
        qp_tensor bound = learned.bounds[side];
        if (variables[side].biased)
            bound = build_average(&inner, l, quantizer, side, &variables[side], bound);
        if (quantizer->covers.count)
            bound = build_cover(&inner, l, quantizer, side, bound);
        learned.bounds[side] = qp_build_update(&inner, "Assign", QP_OP_ASSIGN_VARIABLE,
                                               variables[side].value.node, bound, NULL);
    }
    return learned;
}

static qp_tensor build_quantizer(qp_builder *b, qp_quantizer *quantizer, qp_tensor input)
{
    learner *l = b->state;
    if (quantizer->range == QP_RANGE_FIXED)
        return qp_build_fixed_quant(b, quantizer, input, l->active);
    const bound_variables *variables = variables_of(b, l, quantizer);
    range *own = &l->ranges[quantizer->index];
    *own = l->trains ? build_learning(b, l, quantizer, variables, input)
                     : (range){ { qp_output(variables[LOW].value.snapshot),
                                  qp_output(variables[HIGH].value.snapshot) } };
    return qp_build_fake_quant(b, quantizer, input, own->bounds[LOW], own->bounds[HIGH], l->active);
}

void qp_emit_learned_quantizers(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    learner l = { .trains = plan->options->mode == QP_MODE_TRAINING,
                  .ranges = qp_new_array(ctx, range, plan->quantizers.count) };
    size_t nodes_each = l.trains ? 40 : 9; /* about */
    qp_graph_reserve(ctx, graph, plan->quantizers.count * nodes_each);
    if (l.trains && plan->quantizers.count)
        build_shared(&(qp_builder){ ctx, graph, plan, QP_STR("quantd"), .neighbor = NULL }, &l);
    qp_emit_quantizers(ctx, graph, plan, build_quantizer, &l);
}
