#include "lib/tensorflow/rewrite/analyze/frozen/weight_storage.h"

#include "lib/tensorflow/rewrite/analyze/flow/lineage.h"
#include "lib/tensorflow/rewrite/analyze/layers/fake_quant.h"

enum {
    LEAST_GAIN = 768, /* bytes; the three added nodes take about half as many */
    NARROWEST =
        8, /* rows and columns that a matrix needs to count as weights, if no layer reads it */
    LONGEST_PATH = 64, /* from an op to its constant */
};

/* Why a tensor may be weights. Of several reasons, the last in this list counts. */
typedef enum demand_kind {
    NONE,
    GUESSED,  /* an op that quantd does not know, or a lookup, reads the tensor */
    MOVED,    /* a layer reads it, perhaps as data */
    COMPUTED, /* a layer's weights are computed from it */
    DIRECT,   /* it is a layer's weights */
    EXCLUDED,
} demand_kind;

typedef struct node_info {
    demand_kind kind;
    int first_axis, axis_count; /* -1 for the last one */
    const qp_node *quantizer;   /* a fake one that reads it */
    qp_str source;              /* of a layer's weights: their name before any fold */
    qp_quantizer *stored;
    qp_match *match;
} node_info;

typedef struct planner {
    qp_ctx *ctx;
    qp_plan *plan;
    node_info *infos; /* by id */
} planner;

static bool reads_weights(const qp_node *node, uint32_t slot)
{
    return node->op == QP_OP_UNKNOWN || qp_role_of(node) == QP_ROLE_CALL ||
           ((qp_role_of(node) == QP_ROLE_LAYER || qp_has_trait(node, QP_GATHERS)) &&
            qp_is_operand(node, slot));
}

/* Whether a node gives weights that this mode has already stored as integers. */
static bool is_stored(const qp_node *node)
{
    const qp_node *cast = node->op == QP_OP_MUL ? node->inputs[0].node : node;
    qp_dtype from = qp_attr_type(cast, "SrcT", QP_NO_TYPE);
    return cast->op == QP_OP_CAST && (from == QP_INT8 || from == QP_INT16) &&
           cast->inputs[0].node->op == QP_OP_CONST;
}

static void demand(planner *p, qp_tensor tensor, demand_kind kind, int first_axis, int axis_count)
{
    node_info *source = &p->infos[tensor.node->id];
    if (kind <= source->kind)
        return;
    source->kind = kind;
    source->first_axis = first_axis;
    source->axis_count = axis_count;
}

static void demand_weights(planner *p, const qp_node *node, uint32_t slot)
{
    const qp_match *match = p->infos[node->id].match;
    qp_tensor input = node->inputs[slot];
    if (match && match->fold && match->weights.slot == (int)slot)
        p->infos[qp_origin(input).node->id].source = match->weights.source;
    if (!qp_options_select(p->ctx, p->plan->options, match ? match->name : node->name))
        demand(p, input, EXCLUDED, -1, 1);
    else if (qp_role_of(node) != QP_ROLE_LAYER)
        demand(p, input, GUESSED, qp_has_trait(node, QP_GATHERS) ? 0 : -1, 1);
    else if (match && match->weights.slot == (int)slot && match->weights.channels)
        demand(p, input, DIRECT, match->weights.first_axis, match->weights.axis_count);
    else
        demand(p, input, match && match->weights.slot == (int)slot ? COMPUTED : MOVED, -1, 1);
}

static void pass_back(planner *p, const qp_node *node, uint32_t slot)
{
    const node_info *here = &p->infos[node->id];
    qp_role role = qp_role_of(node);
    qp_tensor input = node->inputs[slot];
    if (role == QP_ROLE_QUANTIZER)
        p->infos[input.node->id].quantizer = node;
    if (role == QP_ROLE_QUANTIZER || qp_has_trait(node, QP_FORWARDS | QP_ROUTES))
        demand(p, input, here->kind, here->first_axis, here->axis_count);
    else if (here->kind == DIRECT || here->kind == COMPUTED)
        demand(p, input, COMPUTED, -1, 1);
    else if (role == QP_ROLE_KEEPS_RANGE || role == QP_ROLE_JOIN || qp_has_trait(node, QP_CASTS))
        demand(p, input, here->kind, -1, 1);
}

static bool is_excluded(const planner *p, const qp_node *constant)
{
    return p->infos[constant->id].kind == EXCLUDED ||
           qp_options_exclude(p->ctx, p->plan->options, constant->name);
}

/* A quantizer that training put on the weights gives the grid, if its integers fit the type. */
static qp_scheme *learned_scheme(const planner *p, const qp_node *constant)
{
    const qp_node *quantizer = p->infos[constant->id].quantizer;
    qp_scheme *scheme = quantizer ? qp_fake_quant_scheme(p->ctx, quantizer) : NULL;
    float most = (float)((1 << (p->plan->options->weight_bits - 1)) - 1);
    return scheme && scheme->grid.codes.high <= most && scheme->grid.codes.low >= -most - 1 ? scheme
                                                                                            : NULL;
}

static bool is_worth_storing(const planner *p, const qp_node *constant, qp_scheme *axes)
{
    const node_info *here = &p->infos[constant->id];
    const qp_options *options = p->plan->options;
    qp_shape shape = qp_constant_describe(constant).shape;
    int64_t count = qp_shape_count(&shape), encoded = (int64_t)qp_attr_find(constant, "value").size;
    if (shape.rank < 2 || count <= 0 ||
        (here->kind == GUESSED && (shape.dims[shape.rank - 1] < NARROWEST ||
                                   count / shape.dims[shape.rank - 1] < NARROWEST)))
        return false;
    axes->first_axis = here->first_axis < 0 ? shape.rank - 1 : here->first_axis;
    axes->axis_count = options->per_channel ? here->axis_count : 0;
    qp_grid grid = qp_grid_over(&shape, axes->first_axis, axes->axis_count, 8);
    int64_t stored = count * (options->weight_bits > 8 ? 2 : 1) + 4 * (int64_t)grid.channels;
    return (encoded && encoded < 4 * count ? encoded : 4 * count) - stored >= LEAST_GAIN;
}

static void plan_constant(planner *p, qp_node *constant)
{
    node_info *here = &p->infos[constant->id];
    qp_str name = here->source.size ? here->source : constant->name;
    qp_scheme axes = { 0 };
    if (here->kind == NONE || qp_node_type(constant) != QP_FLOAT32 || is_excluded(p, constant))
        return;
    if (!is_worth_storing(p, constant, &axes)) {
        if (here->kind == DIRECT) /* This refuses NaN in small weights too. */
            qp_scheme_fit(p->ctx, qp_scheme_new(p->ctx, constant), 8, name);
        return;
    }
    int bits = (int)p->plan->options->weight_bits;
    qp_scheme *scheme = learned_scheme(p, constant);
    if (!scheme) {
        scheme = qp_scheme_new(p->ctx, constant);
        scheme->first_axis = axes.first_axis;
        scheme->axis_count = axes.axis_count;
        qp_scheme_fit(p->ctx, scheme, bits, name);
    }
    /* It is rounded right after it is scanned, while it is still in the processor's cache. */
    scheme->integers = qp_scheme_round(p->ctx, scheme, bits > 8 ? QP_INT16 : QP_INT8);
    float reach = qp_grid_reach(&scheme->grid);
    qp_quantizer quantizer = { .scope = constant->name,
                               .tensor = qp_output(constant),
                               .tensor_name = name,
                               .role = QP_ON_WEIGHTS,
                               .rule = "stored_weights",
                               .bits = bits,
                               .range = QP_RANGE_FIXED,
                               .low = -reach,
                               .high = reach,
                               .symmetric = true,
                               .narrow = true,
                               .per_channel = scheme->axis_count > 0,
                               .scheme = scheme };
    here->stored = qp_plan_add_quantizer(p->ctx, p->plan, &quantizer);
}

/* The constant, or the stored weights, that an op's input comes from; NULL if it is data. */
static const qp_node *trace(const planner *p, const qp_node *node, uint32_t slot)
{
    node = node->inputs[slot].node;
    for (int step = 0; step < LONGEST_PATH && p->infos[node->id].kind != NONE; step++) {
        if (node->op == QP_OP_CONST || is_stored(node))
            return node;
        slot = !qp_is_operand(node, 0);
        if (!qp_is_operand(node, slot) || reads_weights(node, slot))
            break;
        node = node->inputs[slot].node;
    }
    return NULL;
}

static void add_match(planner *p, qp_node *node, uint32_t slot, const qp_node *source)
{
    qp_match *match = p->infos[node->id].match;
    qp_quantizer *stored = p->infos[source->id].stored;
    if (match) {
        qp_push(p->ctx, &p->plan->matches, match);
    } else {
        match = qp_plan_add_match(p->ctx, p->plan, node);
        match->weights =
            (qp_weights){ .slot = (int)slot,
                          .source = source->name,
                          .kind = "constant",
                          .shape = stored ? stored->scheme->value.shape : QP_UNKNOWN_SHAPE };
    }
    match->quantizers.count = 0;
    if (!stored)
        return;
    match->scheme = stored->scheme;
    stored->match = match;
    qp_push(p->ctx, &match->quantizers, stored);
}

static void skip_layer(planner *p, const qp_node *layer, const qp_node *constant)
{
    const qp_match *match = p->infos[layer->id].match;
    const char *reason = "too_small", *detail = "its weights are too few to gain from integers";
    if (!qp_options_select(p->ctx, p->plan->options, match ? match->name : layer->name) ||
        (constant && is_excluded(p, constant))) {
        reason = "excluded";
        detail = "scope or exclude leaves its weights in float";
    } else if (!constant) {
        reason = "no_weights";
        detail = "neither of its operands is a constant";
    } else if (qp_node_type(constant) != QP_FLOAT32) {
        reason = "unsupported_type";
        detail = "its weights are not float32";
    }
    qp_plan_skip(p->ctx, p->plan, layer, reason, qp_str_of(detail));
    if (match)
        p->plan->skipped.items[p->plan->skipped.count - 1].name = match->name;
}

static void account_for(planner *p, qp_node *node)
{
    const qp_node *constant = NULL;
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
        const qp_node *source = reads_weights(node, slot) ? trace(p, node, slot) : NULL;
        if (source && (is_stored(source) || p->infos[source->id].stored)) {
            add_match(p, node, slot, source);
            return;
        }
        constant = source ? source : constant;
    }
    if (qp_role_of(node) == QP_ROLE_LAYER)
        skip_layer(p, node, constant);
}

void qp_analyze_storage(qp_ctx *ctx, const qp_index *index, qp_plan *plan)
{
    planner p = { ctx, plan, qp_new_array(ctx, node_info, index->order.count) };
    QP_EACH (match, plan->matches)
        p.infos[(*match)->layer->id].match = *match;
    plan->matches.count = plan->quantizers.count = plan->skipped.count = 0;
    plan->converts = false;

    for (size_t i = index->order.count; i-- > 0;) {
        const qp_node *node = index->order.items[i];
        for (uint32_t slot = 0; slot < node->input_count && !is_stored(node); slot++) {
            if (reads_weights(node, slot))
                demand_weights(&p, node, slot);
            else if (qp_is_operand(node, slot))
                pass_back(&p, node, slot);
        }
    }
    QP_EACH (node, index->order) {
        if ((*node)->op == QP_OP_CONST)
            plan_constant(&p, *node);
        else
            account_for(&p, *node);
    }
    qp_analyze_lineage(ctx, index, plan);
}
