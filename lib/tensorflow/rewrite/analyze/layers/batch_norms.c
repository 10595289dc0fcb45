#include "lib/tensorflow/rewrite/analyze/layers/batch_norms.h"

#include <math.h>

#include "lib/tensorflow/recognize/averages.h"
#include "lib/tensorflow/recognize/noise.h"
#include "lib/tensorflow/rewrite/analyze/converter/kernel_limits.h"
#include "lib/tensorflow/rewrite/analyze/layers/channel_steps.h"
#include "lib/tensorflow/rewrite/analyze/layers/weights.h"

enum { MOST_FACTORS = 16, MOST_STEPS = 6 };
static const float FUSED_EPSILON = 0.0001F;

static bool holds_channels(const qp_fold *fold, const qp_node *variable)
{
    return qp_channel_layout_of(qp_attr_shape(variable, "shape")).size == fold->channels;
}

static qp_fold *finish_fold(qp_flow *flow, qp_fold *fold, const qp_node *core, qp_tensor variance)
{
    /* Only the variance's variable has the same name in the training and the eval graph. */
    const qp_node *stored =
        fold->by_batch ? fold->variance.variable : qp_storage_behind(flow, variance);
    fold->scope = !stored || !qp_has_trait(stored, QP_VARIABLE) ? core->name
                  : qp_name_scope(stored->name).size            ? qp_name_scope(stored->name)
                                                                : stored->name;
    return qp_clone(flow->ctx, *fold);
}

static bool find_average(const qp_flow *flow, qp_tensor start, const qp_node *stop,
                         qp_statistic *statistic)
{
    qp_average found = qp_find_average(&flow->kinds, start, stop);
    statistic->variable = found.variable;
    statistic->update = found.update;
    statistic->is_flat = found.variable && qp_attr_shape(found.variable, "shape").rank == 1;
    return found.variable != NULL;
}

/* Fused */

static bool find_fused_average(qp_flow *flow, qp_fold *fold, int32_t port, qp_statistic *statistic)
{
    if (!find_average(flow, (qp_tensor){ fold->fused, port }, NULL, statistic)) {
        statistic->variable = qp_origin(fold->fused->inputs[port + 2]).node;
        statistic->is_flat = true;
    }
    return qp_has_trait(statistic->variable, QP_VARIABLE) &&
           holds_channels(fold, statistic->variable);
}

static qp_fold *find_fused(qp_flow *flow, qp_node *node)
{
    for (uint32_t slot = 1; slot < node->input_count; slot++)
        if (qp_kind_of(flow, node->inputs[slot]) != QP_PARAMETER)
            return NULL;
    qp_fold fold = { .fused = node,
                     .trailing_axes = qp_axes_after_channels(node, 1),
                     .epsilon = qp_attr_float(node, "epsilon", FUSED_EPSILON),
                     .by_batch = qp_attr_bool(node, "is_training", true) };
    for (uint32_t slot = 1; slot < node->input_count && !fold.channels; slot++)
        fold.channels = qp_channel_layout_of(qp_parameter_shape(flow, node->inputs[slot])).size;
    if (fold.by_batch && !(find_fused_average(flow, &fold, 1, &fold.mean) &&
                           find_fused_average(flow, &fold, 2, &fold.variance)))
        return NULL;
    qp_push(flow->ctx, &fold.steps, (qp_step){ .node = node });
    qp_push(flow->ctx, &fold.factors, (qp_factor){ .value = { node->inputs[1], true } });
    return finish_fold(flow, &fold, node, node->inputs[4]);
}

/* Arithmetic */

/* A multiplier taken apart. */
typedef struct product {
    qp_factor factors[MOST_FACTORS];
    size_t count;
    qp_edge variance; /* where it is added to epsilon */
    float epsilon;
} product;

static bool take_root(qp_flow *flow, product *p, const qp_node *node, bool divides)
{
    double power = node->op == QP_OP_POW ? qp_constant_number(flow->ctx, node->inputs[1])
                                         : qp_info(node)->power;
    if (power != (divides ? 0.5 : -0.5) || p->variance.reader)
        return false;
    qp_node *sum = qp_source_of(flow, node->inputs[0]).node;
    for (uint32_t slot = 0; slot < 2 && qp_has_trait(sum, QP_ADDS); slot++) {
        double epsilon = qp_constant_number(flow->ctx, sum->inputs[1 - slot]);
        if (!isnan(epsilon)) {
            p->variance = (qp_edge){ sum, slot };
            p->epsilon = (float)epsilon;
            return true;
        }
    }
    return false;
}

static bool take_apart(qp_flow *flow, qp_factor whole, product *p)
{
    qp_factor pending[MOST_FACTORS + 1] = { whole };
    size_t count = 1;
    for (int seen = 0; count && seen < MOST_FACTORS - 1; seen++) {
        qp_factor factor = pending[--count];
        const qp_node *node = qp_source_of(flow, factor.value.tensor).node;
        bool is_binary = qp_has_trait(node, QP_MULTIPLIES | QP_DIVIDES);
        bool inverts = qp_info(node)->power == -1;
        if (is_binary)
            pending[count++] = (qp_factor){ { .tensor = node->inputs[1] },
                                            factor.divides != qp_has_trait(node, QP_DIVIDES) };
        if (is_binary || inverts || qp_has_trait(node, QP_RESHAPES))
            pending[count++] =
                (qp_factor){ { .tensor = node->inputs[0] }, factor.divides != inverts };
        else if (!take_root(flow, p, node, factor.divides))
            p->factors[p->count++] = factor;
    }
    return count == 0 && p->variance.reader;
}

/* The shape of data is unknown, but the variable and the axes tell the shape of its moments. */
static bool assume_shape(qp_flow *flow, qp_node *moment, int64_t channels)
{
    qp_shape axes = qp_constant_ints(flow->ctx, moment->inputs[1]),
             shape = QP_VECTOR_SHAPE(channels);
    if (axes.rank < 0 || axes.rank == QP_MAX_RANK)
        return false;
    if (qp_attr_bool(moment, "keep_dims", false)) {
        shape.rank = axes.rank + 1;
        for (int i = 0; i < shape.rank; i++)
            shape.dims[i] = channels;
        for (int i = 0; i < axes.rank; i++) {
            if (axes.dims[i] < 0 || axes.dims[i] > axes.rank)
                return false;
            shape.dims[axes.dims[i]] = 1;
        }
    }
    qp_assume_shape(flow, moment, shape);
    return true;
}

static bool find_moments(qp_flow *flow, qp_fold *fold, qp_edge variance)
{
    qp_node *squares = qp_squares_behind(&flow->kinds, qp_edge_tensor(variance));
    qp_node *mean = squares ? qp_mean_beside(flow->ctx, flow->index, squares) : NULL;
    if (!mean || !find_average(flow, qp_output(squares), NULL, &fold->variance) ||
        !find_average(flow, qp_output(mean), fold->variance.update, &fold->mean))
        return false;
    fold->variance.batch = qp_edge_tensor(variance);
    qp_push(flow->ctx, &fold->variance.readers, variance);
    fold->mean.batch = qp_output(mean);
    QP_EACH (edge, qp_readers(flow->index, mean))
        if (qp_kind_of_node(flow, edge->reader) == QP_STATISTIC &&
            edge->reader->op != QP_OP_STOP_GRADIENT && edge->slot < edge->reader->input_count)
            qp_push(flow->ctx, &fold->mean.readers, *edge);

    fold->channels = qp_channel_layout_of(qp_attr_shape(fold->variance.variable, "shape")).size;
    return fold->channels && holds_channels(fold, fold->mean.variable) &&
           assume_shape(flow, squares, fold->channels) && assume_shape(flow, mean, fold->channels);
}

static bool fits(const qp_fold *fold, qp_channel_layout layout)
{
    return layout.size == 1 ||
           (layout.size == fold->channels && layout.trailing_axes == fold->trailing_axes);
}

/* The first term has a number for each channel, so the offset will too. */
static bool fitting_step(qp_flow *flow, const qp_fold *fold, qp_node *node, qp_step *step)
{
    qp_channel_layout layout;
    bool is_centred = fold->steps.count && qp_has_trait(fold->steps.items[0].node, QP_SUBTRACTS);
    return qp_channel_step(flow, node, step, &layout) && fits(fold, layout) &&
           (layout.size == fold->channels || is_centred || qp_has_trait(node, QP_MULTIPLIES));
}

/* Adds the step after the fold's last one, if it reads that directly and is of this kind. */
static bool extend(qp_flow *flow, qp_fold *fold, qp_trait trait)
{
    qp_node *last = qp_fold_result(fold), *next = qp_sole_use(flow, last).reader;
    qp_step step;
    if (!next || !qp_has_trait(next, trait) || !fitting_step(flow, fold, next, &step) ||
        qp_noise_before(flow, next->inputs[step.slot]) ||
        (trait == QP_MULTIPLIES && qp_kind_of(flow, step.operand.tensor) != QP_PARAMETER))
        return false;
    qp_push(flow->ctx, &fold->steps, step);
    if (trait == QP_MULTIPLIES)
        qp_push(flow->ctx, &fold->factors, (qp_factor){ .value = step.operand });
    return true;
}

static bool list_factors(qp_flow *flow, qp_fold *fold, const product *p)
{
    for (size_t i = 0; i < p->count; i++) {
        qp_tensor tensor = p->factors[i].value.tensor;
        int64_t size = qp_channel_layout_of(qp_parameter_shape(flow, tensor)).size;
        if (qp_kind_of(flow, tensor) != QP_PARAMETER || (size != 1 && size != fold->channels))
            return false;
        qp_push(flow->ctx, &fold->factors,
                (qp_factor){ qp_channels_of(flow, tensor), p->factors[i].divides });
    }
    return true;
}

/* (x - mean) / root * gamma + beta, or x * multiplier + offset. */
static qp_fold *find_arithmetic(qp_flow *flow, qp_node *node)
{
    uint32_t slot = qp_has_trait(node, QP_MULTIPLIES) && !qp_is_data(flow, node->inputs[0]);
    qp_factor whole = { { .tensor = node->inputs[1 - slot] }, qp_has_trait(node, QP_DIVIDES) };
    qp_kind kind = qp_kind_of(flow, whole.value.tensor);
    product p = { .count = 0 };
    if ((kind != QP_PARAMETER && kind != QP_STATISTIC) || !take_apart(flow, whole, &p))
        return NULL;
    qp_fold fold = { .epsilon = p.epsilon, .by_batch = kind == QP_STATISTIC };
    qp_step core, centring;
    qp_channel_layout layout;
    if ((fold.by_batch &&
         !(find_moments(flow, &fold, p.variance) && list_factors(flow, &fold, &p))) ||
        !qp_channel_step(flow, node, &core, &layout) ||
        (fold.by_batch && layout.size != fold.channels))
        return NULL;
    fold.channels = layout.size;
    fold.trailing_axes = layout.trailing_axes;
    if (!fold.by_batch)
        qp_push(flow->ctx, &fold.factors, (qp_factor){ core.operand, whole.divides });

    qp_node *before = qp_skip_identities(node->inputs[slot]).node;
    bool centres = qp_has_trait(before, QP_SUBTRACTS) && qp_sole_use(flow, before).reader &&
                   fitting_step(flow, &fold, before, &centring);
    if (centres)
        qp_push(flow->ctx, &fold.steps, centring);
    qp_push(flow->ctx, &fold.steps, core);
    extend(flow, &fold, QP_MULTIPLIES);
    if (!extend(flow, &fold, QP_ADDS) && !centres)
        return NULL;
    return finish_fold(flow, &fold, node, qp_edge_tensor(p.variance));
}

qp_fold *qp_find_batch_norm(qp_flow *flow, qp_node *node)
{
    bool is_fused = qp_role_of(node) == QP_ROLE_BATCH_NORM;
    if ((!is_fused && !qp_has_trait(node, QP_MULTIPLIES | QP_DIVIDES)) ||
        qp_node_type(node) != QP_FLOAT32)
        return NULL;
    return is_fused ? find_fused(flow, node) : find_arithmetic(flow, node);
}

qp_fold *qp_find_scale_and_shift(qp_flow *flow, qp_node *node)
{
    qp_step core;
    qp_channel_layout layout;
    if (!qp_has_trait(node, QP_MULTIPLIES) || !qp_channel_step(flow, node, &core, &layout) ||
        layout.size < 2 || qp_kind_of(flow, core.operand.tensor) != QP_PARAMETER)
        return NULL;
    qp_fold fold = { .channels = layout.size, .trailing_axes = layout.trailing_axes };
    qp_push(flow->ctx, &fold.steps, core);
    qp_push(flow->ctx, &fold.factors, (qp_factor){ .value = core.operand });
    return extend(flow, &fold, QP_ADDS) ? finish_fold(flow, &fold, node, core.operand.tensor)
                                        : NULL;
}

/* The layer */

static bool takes_fold(qp_flow *flow, const qp_node *layer, const qp_fold *fold)
{
    int slot = qp_weights_slot(flow, layer);
    qp_weights weights = qp_weights_describe(flow, layer, slot);
    if (slot < 0 || !qp_takes_fused(layer, &weights) ||
        qp_kind_of(flow, layer->inputs[slot]) != QP_PARAMETER ||
        qp_quantizer_behind(flow, layer->inputs[slot]))
        return false;
    qp_channel_layout channels = qp_layer_channels(flow, layer);
    return channels.size > 0 && channels.size == fold->channels && fits(fold, channels);
}

/* Lists the mask and the scaling of a dropout right before the batch norm, and steps past them. */
static size_t pass_dropout(qp_flow *flow, qp_tensor *input, qp_step *found)
{
    size_t count = 0;
    qp_node *node = qp_skip_identities(*input).node;
    if (!qp_facts_of(flow, node)->is_dropout ||
        (!qp_has_trait(node, QP_MULTIPLIES) && node->op != QP_OP_SELECT_V2))
        return 0;
    qp_noise noise = qp_noise_match(&flow->kinds, node);
    found[count++] = (qp_step){ node, noise.applied.slot, .is_dropout = true };
    if (noise.scaled.reader)
        found[count++] = (qp_step){ noise.scaled.reader, noise.scaled.slot, .is_dropout = true };
    *input = noise.input;
    return count;
}

qp_node *qp_find_layer_before(qp_flow *flow, const qp_fold *fold, bool exclusive, qp_steps *steps)
{
    qp_channel_layout channels = { fold->channels, fold->trailing_axes };
    qp_step found[MOST_STEPS];
    qp_tensor input = qp_fold_input(fold);
    size_t count = fold->trailing_axes ? 0 : pass_dropout(flow, &input, found);
    for (; count < MOST_STEPS && !qp_noise_before(flow, input); count++) {
        qp_node *node = qp_source_of(flow, input).node;
        if (qp_facts_of(flow, node)->is_input || (exclusive && !qp_sole_use(flow, node).reader))
            break;
        if (qp_role_of(node) == QP_ROLE_LAYER) {
            while (count)
                qp_push(flow->ctx, steps, found[--count]);
            return takes_fold(flow, node, fold) ? node : NULL;
        }
        found[count] = (qp_step){ .node = node };
        if (!qp_moving_step(node, channels) && !qp_bias_step(flow, node, channels, &found[count]))
            break;
        input = node->inputs[found[count].slot];
    }
    return NULL;
}

/* The fused op wants four axes, so a matrix is reshaped for it, and back. */
static qp_node *reshape_back(qp_flow *flow, const qp_fold *fold)
{
    qp_node *next = qp_sole_use(flow, qp_fold_result(fold)).reader;
    if (!fold->fused || fold->match->layer->op != QP_OP_MATMUL || !next ||
        next->op != QP_OP_RESHAPE || qp_noise_before(flow, next->inputs[0]) ||
        QP_ANY(step, fold->steps, step->is_dropout))
        return NULL;
    qp_shape shape = qp_constant_ints(flow->ctx, next->inputs[1]);
    if (shape.rank >= 0)
        return shape.rank == 2 && shape.dims[1] == fold->channels ? next : NULL;
    const qp_node *measure = qp_skip_identities(next->inputs[1]).node;
    const qp_node *measured =
        measure->op == QP_OP_SHAPE ? qp_source_of(flow, measure->inputs[0]).node : NULL;
    const qp_step *first = fold->steps.items;
    return measured == fold->match->layer || (measured == first->node && first->operand.tensor.node)
               ? next
               : NULL;
}

void qp_fold_into(qp_flow *flow, qp_fold *fold, qp_match *match, qp_steps steps)
{
    QP_EACH (step, steps)
        match->has_bias |= step->operand.tensor.node != NULL;
    QP_EACH (step, fold->steps)
        qp_push(flow->ctx, &steps, *step);
    fold->steps = steps;
    fold->match = match;
    match->fold = fold;
    qp_node *back = reshape_back(flow, fold);
    fold->keeps_shape = back != NULL;
    if (back)
        qp_push(flow->ctx, &fold->steps, (qp_step){ .node = back });
    QP_EACH (step, fold->steps)
        qp_push(flow->ctx, &match->nodes, step->node);
}
