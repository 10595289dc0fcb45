#include "lib/tensorflow/rewrite/analyze/converter/weight_schemes.h"

#include "lib/tensorflow/rewrite/analyze/converter/kernel_limits.h"

#include <math.h>

#define LEAST_REACH 1e-6f /* the converter cannot take a range of no width */

enum { LONGEST_DETOUR = 8 };

typedef struct node_info {
    float step;        /* of the node's result, where it is known */
    qp_scheme *scheme; /* of a constant, the latest; of an existing quantizer, its own */
    qp_quantizer *found;
} node_info;

typedef struct planner {
    qp_ctx *ctx;
    const qp_index *index;
    qp_plan *plan;
    node_info *infos; /* by id */

} planner;

static void refuse_broken(qp_ctx *ctx, qp_node *node)
{
    qp_value described = qp_constant_describe(node);
    if (node->op == QP_OP_CONST && described.dtype == QP_FLOAT32 && described.shape.rank == 1)
        qp_scheme_fit(ctx, qp_scheme_new(ctx, node), 8, node->name);
}

void qp_refuse_broken_parameters(qp_ctx *ctx, const qp_plan *plan)
{
    QP_EACH (match, plan->matches)
        QP_EACH (node, (*match)->nodes)
            for (uint32_t slot = 0; slot < (*node)->input_count; slot++)
                refuse_broken(ctx, qp_origin((*node)->inputs[slot]).node);
}

static void find_steps(planner *p)
{
    QP_EACH (each, p->plan->quantizers) {
        qp_quantizer *quantizer = *each;
        node_info *here = &p->infos[quantizer->tensor.node->id];
        if (quantizer->role != QP_ON_WEIGHTS && quantizer->range == QP_RANGE_FIXED &&
            quantizer->bits <= 8)
            here->step = (quantizer->high - quantizer->low) / UINT8_MAX;
        if (quantizer->is_existing)
            here->found = quantizer;
    }
    QP_EACH (node, p->index->order) {
        node_info *here = &p->infos[(*node)->id];
        if (here->step == 0 && qp_role_of(*node) == QP_ROLE_FIXED_RANGE)
            here->step = 1.0f / UINT8_MAX;
        for (uint32_t slot = 0; here->step == 0 && slot < (*node)->input_count; slot++)
            if (qp_is_operand(*node, slot))
                here->step = p->infos[(*node)->inputs[slot].node->id].step;
    }
}

/* The constant that is added to a layer's result, perhaps after a change of shape. */
static bool find_bias(const planner *p, const qp_node *node, qp_value *bias)
{
    for (int step = 0; step < LONGEST_DETOUR; step++) {
        qp_edges readers = qp_readers(p->index, node);
        if (readers.count != 1)
            return false;
        node = readers.items->reader;
        if (qp_has_trait(node, QP_ADDS))
            return qp_constant_value(p->ctx, qp_origin(node->inputs[!readers.items->slot]).node,
                                     bias);
        if (qp_role_of(node) != QP_ROLE_KEEPS_RANGE)
            return false;
    }
    return false;
}

static void make_room_for_bias(const planner *p, qp_grid *grid, qp_edge use)
{
    const qp_node *layer = use.reader;
    qp_value bias;
    if (qp_role_of(layer) != QP_ROLE_LAYER || !find_bias(p, layer, &bias))
        return;
    uint32_t data = qp_is_operand(layer, 0) ? !use.slot : 2;
    double input_step = p->infos[layer->inputs[data].node->id].step;
    size_t count = bias.data.size / sizeof(float),
           all = count > grid->channels ? count : grid->channels;
    for (size_t i = 0; count && input_step > 0 && i < all; i++) {
        /* The converter may give the operand a finer step than the one that is foreseen here. */
        float least = qp_least_step_for_bias(qp_value_at(&bias, i % count), input_step / 4, 8);
        grid->steps[i % grid->channels] = fmaxf(grid->steps[i % grid->channels], least);
    }
}

/* The converter stores a bias whose values are all equal as one integer, which is right for only
 * one step size. */
static bool has_uniform_bias(const planner *p, const qp_node *layer)
{
    qp_value bias;
    if (!find_bias(p, layer, &bias) || bias.dtype != QP_FLOAT32 || bias.data.size <= sizeof(float))
        return false;
    for (size_t i = 1; i < bias.data.size / sizeof(float); i++)
        if (qp_value_at(&bias, i) != qp_value_at(&bias, 0))
            return false;
    return qp_value_at(&bias, 0) != 0;
}

static bool can_preround(const planner *p, const qp_quantizer *quantizer, const qp_weights *weights)
{
    const qp_node *layer = quantizer->match->layer;
    return p->plan->options->per_channel && !has_uniform_bias(p, layer) &&
           !quantizer->per_channel && quantizer->bits == 8 && weights->channels > 1 &&
           weights->slot == 1 && qp_role_of(layer) == QP_ROLE_LAYER &&
           (qp_has_converter_trait(layer, QP_ROUNDS_CONSTANT) || weights->shape.rank == 2);
}

static qp_scheme *choose_scheme(planner *p, const qp_quantizer *quantizer, qp_node *constant)
{
    qp_scheme *scheme = qp_scheme_new(p->ctx, constant);
    const qp_weights *weights = quantizer->match ? &quantizer->match->weights : NULL;
    scheme->is_prerounded = weights && can_preround(p, quantizer, weights);
    if (weights && (quantizer->per_channel || scheme->is_prerounded)) {
        scheme->first_axis = weights->first_axis;
        scheme->axis_count = weights->axis_count;
    }
    qp_scheme **known = &p->infos[constant->id].scheme;
    if (*known && (*known)->first_axis == scheme->first_axis &&
        (*known)->axis_count == scheme->axis_count &&
        (*known)->is_prerounded == scheme->is_prerounded)
        return *known;

    qp_scheme_fit(p->ctx, scheme, quantizer->bits,
                  weights && weights->source.size ? weights->source : constant->name);
    for (size_t i = 0; !scheme->is_prerounded && i < scheme->grid.channels; i++)
        scheme->grid.steps[i] = fmaxf(scheme->grid.steps[i], LEAST_REACH / scheme->grid.codes.high);
    return *known = scheme;
}

static void plan_weights(planner *p, qp_quantizer *quantizer)
{
    qp_edges uses = quantizer->readers;
    qp_tensor tensor = uses.count ? qp_edge_tensor(uses.items[0]) : quantizer->tensor;
    qp_node *constant = qp_origin(tensor).node;
    if (constant->op != QP_OP_CONST) {
        qp_warn(
            p->ctx, "computed_weights",
            qp_format(p->ctx,
                      "the weights \"%.*s\" come from a %.*s, which only TensorFlow can compute: "
                      "they get one range for all channels, and no signal-to-noise ratio",
                      QP_SHOW(tensor.node->name), QP_SHOW(constant->op_name)));
        quantizer->per_channel = false;
        return;
    }
    if (quantizer->per_channel && has_uniform_bias(p, quantizer->match->layer))
        quantizer->per_channel = false;
    quantizer->scheme = choose_scheme(p, quantizer, constant);
    quantizer->per_channel |= quantizer->scheme->is_prerounded;
    if (uses.count == 0)
        uses = qp_readers(p->index, tensor.node);
    QP_EACH (use, uses) {
        p->infos[use->reader->id].scheme = quantizer->scheme;
        if (!quantizer->scheme->is_prerounded)
            make_room_for_bias(p, &quantizer->scheme->grid, *use);
    }
}

/* A depthwise kernel is reshaped after its quantizer. */
static qp_scheme *existing_scheme(const planner *p, qp_match *match)
{
    const qp_node *node = qp_origin(match->layer->inputs[match->weights.slot]).node;
    for (int step = 0; step < LONGEST_DETOUR && qp_has_trait(node, QP_RESHAPES); step++)
        node = qp_origin(node->inputs[0]).node;
    const qp_quantizer *found = p->infos[node->id].found;
    return found ? found->scheme : NULL;
}

void qp_analyze_schemes(qp_ctx *ctx, const qp_index *index, qp_plan *plan)
{
    planner p = { ctx, index, plan, qp_new_array(ctx, node_info, index->order.count) };
    find_steps(&p);
    QP_EACH (each, plan->quantizers)
        if ((*each)->role == QP_ON_WEIGHTS && !(*each)->is_existing &&
            (*each)->range != QP_RANGE_FIXED)
            plan_weights(&p, *each);
    QP_EACH (each, plan->quantizers) {
        qp_quantizer *quantizer = *each;
        if (!quantizer->scheme || quantizer->is_existing)
            continue;
        quantizer->range = QP_RANGE_FIXED;
        quantizer->high = qp_grid_reach(&quantizer->scheme->grid);
        quantizer->low = -quantizer->high;
    }
    QP_EACH (each, plan->matches) {
        qp_match *match = *each;
        match->scheme = p.infos[match->layer->id].scheme;
        if (!match->scheme && match->weights.slot >= 0)
            match->scheme = existing_scheme(&p, match);
        if (match->scheme && !match->scheme->has_snr)
            qp_scheme_round(ctx, match->scheme, QP_NO_TYPE);
    }
}
