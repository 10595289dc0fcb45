#include "lib/tensorflow/prepare/freeze/remove_augmentation.h"

#include "lib/tensorflow/graph/random.h"
#include "lib/tensorflow/graph/rewire.h"
#include "lib/tensorflow/import/shapes.h"
#include "lib/tensorflow/recognize/kinds.h"

#include <math.h>

typedef struct layer {
    qp_str scope;
    qp_tensor input, output;
    bool is_random, is_alpha_dropout;
    bool must_stay; /* it is a part of the network, or has several inputs or outputs */
} layer;

typedef struct node_info {
    layer *owner;
    /* The last node of its layer that all its data passes through; NULL for the layer's input. */
    qp_node *dominator;
    uint32_t place;      /* in the graph's order, from 1 */
    uint32_t last_noise; /* the last place, up to this one, where its data meets noise */
    bool is_noise;       /* it is computed from random numbers, and not from data */
    bool is_learned;     /* it is a float variable, or a parameter that is computed from one */
} node_info;

typedef struct search {
    qp_ctx *ctx;
    qp_kinds kinds;
    node_info *of; /* by id */
    qp_map layers; /* by name: every scope that works on data */
    bool has_variables;
} search;

static bool is_data(const search *s, qp_tensor tensor)
{
    return qp_tensor_kind(&s->kinds, tensor) > QP_NOISE;
}

static void list_scopes(search *s, const qp_node *node)
{
    for (qp_str scope = node->name; (scope = qp_name_scope(scope)).size;) {
        void **slot = qp_map_slot(s->ctx, &s->layers, scope);
        qp_spend(s->ctx, scope.size);
        if (*slot)
            return;
        *slot = qp_clone(s->ctx, (layer){ .scope = scope });
    }
}

/* The innermost one around a node; NULL if there is none. */
static layer *layer_around(const search *s, const qp_node *node, bool must_be_random)
{
    for (qp_str scope = node->name; (scope = qp_name_scope(scope)).size;) {
        layer *found = qp_map_get(&s->layers, scope);
        qp_spend(s->ctx, scope.size);
        if (found && (found->is_random || !must_be_random))
            return found;
    }
    return NULL;
}

static uint32_t place_of(const search *s, const qp_node *node)
{
    return node ? s->of[node->id].place : 0;
}

static qp_node *common_dominator(const search *s, qp_node *a, qp_node *b)
{
    while (a && b && a != b) {
        qp_node **later = place_of(s, a) > place_of(s, b) ? &a : &b;
        *later = s->of[(*later)->id].dominator;
        qp_spend(s->ctx, 1);
    }
    return a == b ? a : NULL;
}

static void set_end(layer *owner, qp_tensor *end, qp_tensor tensor)
{
    owner->must_stay |= end->node && !qp_tensor_equal(*end, tensor);
    *end = tensor;
}

/* Notes where a node of a layer has its data from. A blur is a convolution too, so constant weights
 * mark a network only in a graph without variables. */
static void trace_data(const search *s, qp_node *node, node_info *own)
{
    own->owner->must_stay |= own->is_learned || qp_role_of(node) == QP_ROLE_FIXED_RANGE ||
                             qp_has_trait(node, QP_FUSES) || node->frame ||
                             (qp_role_of(node) == QP_ROLE_LAYER && !s->has_variables);
    for (uint32_t slot = 0, count = 0; slot < node->input_count; slot++) {
        qp_tensor input = node->inputs[slot];
        const node_info *source = &s->of[input.node->id];
        if (source->is_noise)
            own->last_noise = own->place;
        if (!is_data(s, input))
            continue;
        qp_node *inside = source->owner == own->owner ? input.node : NULL;
        if (!inside)
            set_end(own->owner, &own->owner->input, input);
        else if (source->last_noise > own->last_noise)
            own->last_noise = source->last_noise;
        own->dominator = count++ ? common_dominator(s, own->dominator, inside) : inside;
    }
}

/* AlphaDropout sets values to the lower limit of a SELU. */
static bool is_selu_limit(qp_ctx *ctx, qp_node *node)
{
    return fabs(qp_constant_number(ctx, qp_output(node)) + 1.7580993) < 1e-6;
}

static void visit(search *s, qp_node *node, uint32_t place)
{
    node_info *own = &s->of[node->id];
    own->owner = layer_around(s, node, true);
    own->place = place;
    own->is_learned = qp_has_trait(node, QP_VARIABLE) && qp_dtype_is_float(qp_node_type(node));
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
        qp_tensor input = node->inputs[slot];
        const node_info *source = &s->of[input.node->id];
        own->is_noise |= source->is_noise && qp_role_of(node) != QP_ROLE_SHAPE;
        if (!is_data(s, input))
            own->is_learned |= source->is_learned && qp_input_bears(node, slot);
        else if (source->owner && source->owner != own->owner)
            set_end(source->owner, &source->owner->output, input);
    }
    own->is_noise =
        (own->is_noise || qp_draws_random_numbers(node)) && !is_data(s, qp_output(node));
    if (own->owner && is_data(s, qp_output(node)))
        trace_data(s, node, own);
    else if (own->owner)
        own->owner->is_alpha_dropout |= is_selu_limit(s->ctx, node);
}

/* A constant, or the difference of two, as Keras writes the width of a range of values; or NaN.
 * NOLINTNEXTLINE(misc-no-recursion): no deeper than `depth`. */
static double number_of(qp_ctx *ctx, qp_tensor tensor, int depth)
{
    const qp_node *node = qp_skip_identities(tensor).node;
    if (depth && qp_has_trait(node, QP_SUBTRACTS))
        return number_of(ctx, node->inputs[0], depth - 1) -
               number_of(ctx, node->inputs[1], depth - 1);
    if (depth && qp_has_trait(node, QP_CASTS))
        return number_of(ctx, node->inputs[0], depth - 1);
    return qp_constant_number(ctx, tensor);
}

/* What the last steps of a layer do to a value x, noise apart: scale * x + offset. */
typedef struct effect {
    double scale, offset;
    int open_bounds; /* a clip has two */
    bool clips;      /* and no noise comes before that */
} effect;

/* Puts a step that involves no noise in front. One that cannot be undone makes the scale NaN. */
static void prepend(const search *s, effect *e, const qp_node *node)
{
    enum { DEEPEST_CONSTANT = 3 };
    if (qp_has_trait(node, QP_FORWARDS | QP_CASTS | QP_FAKE_QUANTIZES) ||
        qp_info(node)->changes_color_space)
        return;
    uint32_t other = is_data(s, node->inputs[0]);
    double number = node->input_count == 2 && (other || qp_has_trait(node, QP_COMMUTES))
                        ? number_of(s->ctx, node->inputs[other], DEEPEST_CONSTANT)
                        : NAN;
    if (qp_has_trait(node, QP_ADDS | QP_SUBTRACTS)) {
        e->offset += e->scale * (qp_has_trait(node, QP_ADDS) ? number : -number);
    } else if (qp_has_trait(node, QP_MULTIPLIES | QP_DIVIDES)) {
        e->scale *= qp_has_trait(node, QP_MULTIPLIES) ? number : 1 / number;
    } else if (qp_info(node)->bounds && !isnan(number)) {
        e->open_bounds += qp_info(node)->bounds;
        e->clips = true;
    } else {
        e->scale = NAN;
    }
}

static bool keeps_shape(const layer *own)
{
    /* The quantizers of an eval graph record no shape. */
    qp_shape before = qp_declared_shape(qp_follow(own->input, QP_FAKE_QUANTIZES, 0));
    qp_shape after = qp_declared_shape(qp_follow(own->output, QP_FAKE_QUANTIZES, 0));
    bool same = before.rank > 0 && before.rank == after.rank;
    for (int axis = 1; same && axis < after.rank; axis++)
        same = after.dims[axis] < 0 || after.dims[axis] == before.dims[axis];
    return same;
}

/* What the layer gives at inference: its input, or that cast to floats. No node if it does more. */
static qp_tensor find_plain_result(const search *s, const layer *own)
{
    const double tolerance = 1e-5;
    qp_tensor plain = own->input;
    effect e = { .scale = 1 };
    bool has_noise = s->of[own->output.node->id].last_noise;
    for (qp_node *node = own->output.node; node; node = s->of[node->id].dominator) {
        const node_info *info = &s->of[node->id];
        if (info->last_noise > place_of(s, info->dominator))
            e.clips = false;
        else if (!info->dominator && qp_has_trait(node, QP_CASTS) &&
                 qp_node_type(node) == qp_tensor_type(own->output))
            plain = qp_output(node);
        else if (node->input_count)
            prepend(s, &e, node);
    }
    /* AlphaDropout ends with a scale and a shift that make up for what it drops. */
    bool cancels =
        (fabs(e.scale - 1) < tolerance && fabs(e.offset) < tolerance) || own->is_alpha_dropout;
    bool is_plain = cancels && !e.clips && !e.open_bounds && keeps_shape(own) && has_noise &&
                    qp_tensor_type(plain) == qp_tensor_type(own->output);
    return is_plain ? plain : (qp_tensor){ 0 };
}

static void find_layers(search *s, const qp_index *index, qp_nodes draws)
{
    QP_EACH (node, index->order) {
        s->has_variables |= qp_has_trait(*node, QP_VARIABLE);
        if (is_data(s, qp_output(*node)))
            list_scopes(s, *node);
    }
    QP_EACH (draw, draws) {
        layer *own = layer_around(s, *draw, false);
        if (own)
            own->is_random = true;
    }
    for (uint32_t i = 0; i < index->order.count; i++)
        visit(s, index->order.items[i], i + 1);
}

bool qp_remove_augmentation(qp_ctx *ctx, qp_graph *graph)
{
    qp_nodes draws = { 0 };
    QP_EACH (node, graph->nodes)
        if (qp_draws_random_numbers(*node))
            qp_push(ctx, &draws, *node);
    if (!draws.count)
        return false;
    qp_index *index = qp_index_build(ctx, graph);
    search s = { ctx, qp_kinds_find(ctx, graph, index, (qp_tensors){ 0 }),
                 .of = qp_new_array(ctx, node_info, graph->nodes.count) };
    find_layers(&s, index, draws);

    qp_rewire rewire = { 0 };
    qp_strs scopes = { 0 };
    QP_EACH (node, index->order) {
        const layer *own = s.of[(*node)->id].owner;
        if (!own || own->output.node != *node || !own->input.node || own->must_stay)
            continue;
        qp_tensor plain = qp_rewire_get(&rewire, find_plain_result(&s, own));
        if (!plain.node)
            continue;
        qp_rewire_add(ctx, &rewire, own->output, plain);
        qp_push(ctx, &scopes, own->scope);
    }
    qp_kinds_release(&s.kinds);
    qp_index_release(ctx, index);
    qp_rewire_apply(ctx, &rewire, graph, graph->nodes.count);
    qp_warn_of(
        ctx, "augmentation_removed",
        "these layers change their input at random, for training, and now pass it on unchanged",
        scopes, QP_EXPORT_FOR_INFERENCE);
    return scopes.count > 0;
}
