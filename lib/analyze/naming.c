/* The names of quantizers under rules=full. They become checkpoint keys, so each depends only on
 * the nodes that it serves: never on a counter, or on what else the graph holds.
 *
 * tf.contrib.quantize names a quantizer after its layer's scope. That is safe where the layer has
 * the name that TensorFlow gives the first of its kind in a scope. */
#include "lib/analyze/placement.h"

static const char *const default_leaves[] = {
    "depthwise",        "separable_conv2d", "convolution", "conv1d",
    "conv2d_transpose", "matmul",           "add",         "Add",
};

/* Towers share their variables. */
static qp_str without_towers(qp_ctx *ctx, qp_str name)
{
    if (!qp_str_contains(name, QP_STR("clone_")) && !qp_str_contains(name, QP_STR("tower_")))
        return name;
    qp_str kept = { 0 };
    for (qp_str part; qp_str_split(&name, '/', &part);) {
        bool is_tower =
            part.size > strlen("clone") && (qp_name_counts_from(part, QP_STR("clone")) ||
                                            qp_name_counts_from(part, QP_STR("tower")));
        if (!is_tower)
            kept = qp_name_in(ctx, kept, part);
    }
    return kept;
}

static bool has_default_leaf(const qp_node *node)
{
    qp_str leaf = qp_name_leaf(node->name);
    for (size_t i = 0; i < QP_LENGTH(default_leaves); i++)
        if (qp_str_is(leaf, default_leaves[i]))
            return true;
    return qp_str_equal(leaf, node->op_name);
}

static qp_str familiar_name(qp_ctx *ctx, const qp_node *node, const char *leaf)
{
    qp_str scope = qp_name_scope(node->name);
    if (!has_default_leaf(node) || without_towers(ctx, scope).size == 0)
        return (qp_str){ 0 };
    return qp_name_in(ctx, scope, qp_str_of(leaf));
}

qp_str qp_fold_scope(const qp_node *layer)
{
    qp_str scope = qp_name_scope(layer->name);
    return scope.size && has_default_leaf(layer) ? scope : layer->name;
}

static void claim(qp_placement *p, qp_quantizer *quantizer, qp_str familiar, qp_str scope,
                  qp_str leaf)
{
    qp_str own = qp_name_in(p->ctx, scope, leaf);
    qp_push(p->ctx, &p->claims, (qp_claim){ quantizer, familiar, own });
}

void qp_claim_own(qp_placement *p, qp_quantizer *quantizer, qp_str scope, qp_str leaf)
{
    claim(p, quantizer, (qp_str){ 0 }, scope, leaf);
}

void qp_claim_weights(qp_placement *p, qp_quantizer *quantizer, const qp_node *layer)
{
    claim(p, quantizer, familiar_name(p->ctx, layer, "weights_quant"), layer->name,
          QP_STR("kernel_quant"));
}

static bool is_bypass(const qp_flow *flow, const qp_node *node)
{
    return qp_has_trait(node, QP_ADDS) && qp_is_data(flow, node->inputs[0]) &&
           qp_is_data(flow, node->inputs[1]);
}

/* Whether the layer's activation is still to come: after a bypass, or beside another reader. */
static bool awaits_activation(const qp_placement *p, const qp_node *result)
{
    for (const qp_use *use = qp_facts_of(&p->flow, result)->uses; use; use = use->next) {
        const qp_node *reader = use->edge.reader;
        const qp_group *group = reader ? qp_place_of(p, reader)->group : NULL;
        if (reader && (qp_has_trait(reader, QP_FUSES) || (is_bypass(&p->flow, reader) && group &&
                                                          qp_has_trait(group->result, QP_FUSES))))
            return true;
    }
    return false;
}

void qp_claim_result(qp_placement *p, qp_quantizer *quantizer, const qp_group *group)
{
    const qp_node *first = group->first, *result = group->result;
    bool is_activated = qp_has_trait(result, QP_FUSES);
    qp_str familiar = { 0 };
    if (group->match) {
        bool is_early = !is_activated && awaits_activation(p, result);
        familiar = familiar_name(p->ctx, first, is_early ? "conv_quant" : "act_quant");
    } else if (is_bypass(&p->flow, first)) {
        familiar = familiar_name(p->ctx, first,
                                 is_activated ? "act_quant" : "post_activation_bypass_quant");
    } else if (qp_has_trait(first, QP_FUSES)) {
        const qp_group *before = qp_place_behind(p, first->inputs[0])->group;
        if (before && before->match && !before->match->activation)
            familiar = familiar_name(p->ctx, before->first, "act_quant");
    }
    /* The nodes of a batch norm are not the same in training and in eval. */
    qp_str scope = is_activated   ? result->name
                   : group->match ? first->name
                   : group->fold  ? group->fold->scope
                                  : result->name;
    claim(p, quantizer, familiar, scope, QP_STR("output_quant"));
}

void qp_settle_names(qp_placement *p)
{
    qp_ctx *ctx = p->ctx;
    qp_map owners = { 0 };
    qp_map_reserve(ctx, &owners, p->claims.count);
    QP_EACH (each, p->claims) {
        void **owner = qp_map_slot(ctx, &owners, each->familiar);
        *owner = *owner ? (void *)&owners : (void *)each;
    }
    QP_EACH (each, p->claims) {
        bool is_free =
            each->familiar.size && qp_map_get(&owners, each->familiar) == each &&
            !qp_graph_find(p->flow.graph, qp_name_in(ctx, each->familiar, QP_STR("min")));
        each->quantizer->scope = is_free ? each->familiar : each->own;
        each->quantizer->variables = without_towers(ctx, each->quantizer->scope);
    }
}
