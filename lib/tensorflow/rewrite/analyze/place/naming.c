#include "lib/tensorflow/rewrite/analyze/place/naming.h"

#include "lib/tensorflow/recognize/noise.h"

#include <stdlib.h>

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

typedef QP_VEC(int32_t) counters;

static int compare_counters(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

void qp_list_noise(qp_placement *p)
{
    QP_VEC(counters *) lists = { 0 };
    QP_EACH (node, p->flow.graph->nodes) {
        const qp_facts *facts = qp_facts_of(&p->flow, *node);
        if (!facts->is_dropout && qp_kind_of_node(&p->flow, *node) != QP_NOISE &&
            !qp_scales_for_noise(&p->flow.kinds, *node))
            continue;
        int32_t counter;
        void **slot =
            qp_map_slot(p->ctx, &p->noise, qp_name_split_number((*node)->name, '_', &counter));
        if (!*slot) {
            *slot = qp_new(p->ctx, counters);
            qp_push(p->ctx, &lists, *slot);
        }
        qp_push(p->ctx, (counters *)*slot, counter);
    }
    QP_EACH (list, lists)
        qsort((*list)->items, (*list)->count, sizeof(int32_t), compare_counters);
}

/* TensorFlow numbers the ops of a kind in a scope, and dropout takes some of those numbers. This is
 * the name that a node has in the graph without it. */
static qp_str name_without_noise(const qp_placement *p, const qp_node *node)
{
    int32_t counter;
    qp_str stem = qp_name_split_number(node->name, '_', &counter);
    size_t earlier = 0;
    const counters *taken = counter ? qp_map_get(&p->noise, stem) : NULL;
    for (size_t later = taken ? taken->count : 0; earlier < later;) {
        size_t middle = (earlier + later) / 2;
        if (taken->items[middle] < counter)
            earlier = middle + 1;
        else
            later = middle;
    }
    if (earlier == 0)
        return node->name;
    return earlier >= (size_t)counter
               ? stem
               : qp_concat(p->ctx, stem, qp_format(p->ctx, "_%zu", (size_t)counter - earlier));
}

static bool is_default(qp_str name, const qp_node *node)
{
    qp_str leaf = qp_name_leaf(name);
    for (size_t i = 0; i < QP_LENGTH(default_leaves); i++)
        if (qp_str_is(leaf, default_leaves[i]))
            return true;
    return qp_str_equal(leaf, node->op_name);
}

static qp_str contrib_name(const qp_placement *p, const qp_node *node, const char *leaf)
{
    qp_str scope = qp_name_scope(node->name);
    if (!is_default(name_without_noise(p, node), node) || without_towers(p->ctx, scope).size == 0)
        return (qp_str){ 0 };
    return qp_name_in(p->ctx, scope, qp_str_of(leaf));
}

qp_str qp_fold_scope(const qp_node *layer)
{
    qp_str scope = qp_name_scope(layer->name);
    return scope.size && is_default(layer->name, layer) ? scope : layer->name;
}

static void propose(qp_placement *p, qp_quantizer *quantizer, qp_str contrib, qp_str scope,
                    qp_str leaf)
{
    qp_str own = qp_name_in(p->ctx, scope, leaf);
    qp_push(p->ctx, &p->proposals, (qp_name_proposal){ quantizer, contrib, own });
}

void qp_name_uniquely(qp_placement *p, qp_quantizer *quantizer, qp_str scope, qp_str leaf)
{
    propose(p, quantizer, (qp_str){ 0 }, scope, leaf);
}

void qp_name_weights(qp_placement *p, qp_quantizer *quantizer, const qp_node *layer)
{
    propose(p, quantizer, contrib_name(p, layer, "weights_quant"), layer->name,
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
        if (reader && is_bypass(&p->flow, reader))
            reader = qp_sole_use(&p->flow, reader).reader;
        if (reader && qp_has_trait(reader, QP_FUSES))
            return true;
    }
    return false;
}

void qp_name_result(qp_placement *p, qp_quantizer *quantizer, const qp_group *group)
{
    const qp_node *first = group->first, *result = group->result;
    bool is_activated = qp_has_trait(result, QP_FUSES);
    qp_str contrib = { 0 };
    if (group->match) {
        bool is_early = !is_activated && awaits_activation(p, result);
        contrib = contrib_name(p, first, is_early ? "conv_quant" : "act_quant");
    } else if (is_bypass(&p->flow, first)) {
        contrib =
            contrib_name(p, first, is_activated ? "act_quant" : "post_activation_bypass_quant");
    } else if (qp_has_trait(first, QP_FUSES)) {
        /* A Relu may fuse in only one of the training and eval graphs, so name it as if it did. */
        const qp_node *source = qp_source_of(&p->flow, first->inputs[0]).node;
        const qp_group *before = qp_state_of(p, source)->group;
        if (is_bypass(&p->flow, source))
            contrib = contrib_name(p, source, "act_quant");
        else if (before && before->match && !before->match->activation)
            contrib = contrib_name(p, before->first, "act_quant");
    }
    /* The nodes of a batch norm are not the same in training and in eval. */
    qp_str scope = is_activated   ? name_without_noise(p, result)
                   : group->match ? first->name
                   : group->fold  ? group->fold->scope
                                  : name_without_noise(p, result);
    propose(p, quantizer, contrib, scope, QP_STR("output_quant"));
}

void qp_settle_names(qp_placement *p)
{
    qp_ctx *ctx = p->ctx;
    qp_map owners = { 0 };
    qp_map_reserve(ctx, &owners, p->proposals.count);
    QP_EACH (each, p->proposals) {
        void **owner = qp_map_slot(ctx, &owners, each->contrib);
        *owner = *owner ? (void *)&owners : (void *)each;
    }
    QP_EACH (each, p->proposals) {
        bool is_free = each->contrib.size && qp_map_get(&owners, each->contrib) == each &&
                       !qp_graph_find(p->flow.graph, qp_name_in(ctx, each->contrib, QP_STR("min")));
        each->quantizer->scope = is_free ? each->contrib : each->own;
        each->quantizer->variables = without_towers(ctx, each->quantizer->scope);
    }
}
