#include "lib/tensorflow/rewrite/analyze/place/groups.h"

#include "lib/tensorflow/rewrite/analyze/converter/composites.h"
#include "lib/tensorflow/rewrite/analyze/converter/kernel_limits.h"
#include "lib/tensorflow/rewrite/analyze/layers/batch_norms.h"
#include "lib/tensorflow/rewrite/analyze/layers/channel_steps.h"
#include "lib/tensorflow/rewrite/analyze/layers/weights.h"
#include "lib/tensorflow/rewrite/analyze/place/activations.h"
#include "lib/tensorflow/rewrite/analyze/place/naming.h"

enum { LONGEST_CHAIN = 12 };

static bool is_ungrouped(const qp_placement *p, const qp_node *node)
{
    const qp_facts *facts = qp_facts_of(&p->flow, node);
    return facts->on_path && !facts->is_input && !qp_state_of(p, node)->group &&
           qp_is_selected(p, node);
}

static qp_group *begin(qp_placement *p, qp_node *node, const char *rule)
{
    qp_group *group = qp_clone(p->ctx, (qp_group){ .first = node, .result = node, .rule = rule });
    qp_state_of(p, node)->group = group;
    return group;
}

static void append(qp_placement *p, qp_group *group, qp_node *node)
{
    qp_state_of(p, node)->group = group;
    group->result = node;
    if (!group->match)
        return;
    qp_push(p->ctx, &group->match->nodes, node);
    group->match->has_bias |= qp_has_trait(node, QP_ADDS);
    if (qp_has_trait(node, QP_FUSES))
        group->match->activation = node->op;
}

/* The only reader of this node, if it reads it as an operand and is in no group yet. */
static qp_node *next_of(const qp_placement *p, const qp_node *node)
{
    qp_edge use = qp_sole_use(&p->flow, node);
    return use.reader && is_ungrouped(p, use.reader) && qp_is_operand(use.reader, use.slot)
               ? use.reader
               : NULL;
}

/* Layers */

static bool is_quantizable_layer(const qp_placement *p, const qp_node *node)
{
    return qp_role_of(node) == QP_ROLE_LAYER && is_ungrouped(p, node) &&
           qp_node_type(node) == QP_FLOAT32;
}

static qp_group *begin_layer(qp_placement *p, qp_node *layer)
{
    qp_group *group = begin(p, layer, "layer");
    group->match = qp_plan_add_match(p->ctx, p->plan, layer);
    group->match->weights = qp_weights_describe(&p->flow, layer, qp_weights_slot(&p->flow, layer));
    return group;
}

static bool has_one_data_operand(const qp_flow *flow, const qp_node *node)
{
    return qp_is_data(flow, node->inputs[0]) != qp_is_data(flow, node->inputs[1]);
}

/* A layer whose weights came with a quantizer extends to the next quantizer that the graph has. */
static void extend_to_quantizer(qp_placement *p, qp_group *group)
{
    qp_node *chain[LONGEST_CHAIN], *node = group->first;
    size_t count = 0;
    while (!qp_state_of(p, node)->has_quantizer) {
        node = count == LONGEST_CHAIN || qp_has_trait(node, QP_FUSES) ? NULL : next_of(p, node);
        if (!node || !(qp_has_trait(node, QP_RESHAPES | QP_FUSES | QP_UNDILATES) ||
                       qp_role_of(node) == QP_ROLE_BATCH_NORM ||
                       (qp_has_trait(node, QP_ADDS | QP_MULTIPLIES) &&
                        has_one_data_operand(&p->flow, node))))
            return;
        chain[count++] = node;
    }
    for (size_t i = 0; i < count; i++)
        append(p, group, chain[i]);
}

/* Reshapes belong to the layer only if a bias or Relu comes after them. */
static void finish_layer(qp_placement *p, qp_group *group)
{
    if (!qp_takes_fused(group->first, &group->match->weights))
        return;
    qp_channel_layout channels = qp_layer_channels(&p->flow, group->first);
    qp_node *chain[LONGEST_CHAIN], *node = group->result;
    for (size_t count = 0; count < LONGEST_CHAIN && !group->match->activation;) {
        if (qp_state_of(p, node)->has_quantizer || !(node = next_of(p, node)))
            return;
        qp_step bias;
        bool is_biased = group->match->has_bias || group->match->fold;
        bool belongs = (qp_has_trait(node, QP_FUSES) &&
                        (is_biased || !qp_has_converter_trait(group->first, QP_RELU_NEEDS_BIAS))) ||
                       (qp_has_trait(node, QP_UNDILATES) && group->result == group->first) ||
                       (!is_biased && (channels.trailing_axes < 2 || node->op == QP_OP_BIAS_ADD) &&
                        qp_bias_step(&p->flow, node, channels, &bias));
        if (!belongs && !qp_has_trait(node, QP_RESHAPES))
            return;
        chain[count++] = node;
        for (size_t i = 0; belongs && i < count; i++)
            append(p, group, chain[i]);
        count = belongs ? 0 : count;
    }
}

/* Batch norms */

static bool steps_are_ungrouped(const qp_placement *p, qp_steps steps)
{
    return !QP_ANY(step, steps, !step->is_dropout && !is_ungrouped(p, step->node));
}

/* A batch norm that only training cannot fold leaves the eval graph with ranges of the same names,
 * learned on other values. quantd.prepare, which trains for mode=tflite, measures them anew. */
static void check_late_fold(qp_placement *p, const qp_fold *fold)
{
    qp_tensor input = qp_fold_input(fold);
    const qp_node *source = qp_source_of(&p->flow, input).node;
    qp_steps lead = { 0 };
    bool is_noisy = qp_noise_before(&p->flow, input) &&
                    (qp_role_of(source) == QP_ROLE_LAYER || source->op == QP_OP_BIAS_ADD);
    if (is_noisy && p->plan->options->rules == QP_RULES_FULL &&
        !qp_trains_for_tflite(p->plan->options) && qp_is_selected(p, source) &&
        qp_sole_use(&p->flow, source).reader && !qp_find_layer_before(&p->flow, fold, false, &lead))
        qp_fail_with_remedy(p->ctx, QP_ERR_UNSUPPORTED_GRAPH,
                            QP_ADVICE("Move the noise behind the batch norm, or train in float and "
                                      "use mode=tflite"),
                            "noise keeps the batch norm \"%.*s\" from folding, but the eval graph "
                            "would fold it, and the learned ranges would not fit",
                            QP_SHOW(fold->scope));
    if (is_noisy)
        qp_warn(p->ctx, "batch_norm_not_folded",
                qp_format(p->ctx,
                          "noise keeps the batch norm \"%.*s\" from folding, but the eval graph "
                          "will fold it, and these ranges will not fit: move the noise after it",
                          QP_SHOW(fold->scope)));
    else if (!qp_find_layer_before(&p->flow, fold, true, &lead) &&
             qp_find_layer_before(&p->flow, fold, false, &lead))
        qp_warn(
            p->ctx, "batch_norm_not_folded",
            qp_format(p->ctx,
                      "a second reader of its layer keeps the batch norm \"%.*s\" from folding. "
                      "If only training has that reader, these ranges will not fit the eval "
                      "graph: leave it out with the option outputs",
                      QP_SHOW(fold->scope)));
}

static void find_fold(qp_placement *p, qp_node *node)
{
    qp_fold *fold = qp_find_batch_norm(&p->flow, node);
    bool needs_layer = !fold;
    fold = fold ? fold : qp_find_scale_and_shift(&p->flow, node);
    if (!fold || !steps_are_ungrouped(p, fold->steps))
        return;
    qp_steps lead = { 0 };
    qp_node *layer = qp_find_layer_before(&p->flow, fold, true, &lead);
    qp_group *group;
    if (layer && is_quantizable_layer(p, layer) && steps_are_ungrouped(p, lead)) {
        group = begin_layer(p, layer);
        fold->scope = qp_fold_scope(layer);
        qp_fold_into(&p->flow, fold, group->match, lead);
    } else if (!needs_layer) {
        if (p->plan->options->mode == QP_MODE_TRAINING)
            check_late_fold(p, fold);
        group = begin(p, fold->steps.items[0].node, "batch_norm");
        group->fold = fold;
        group->operand = qp_fold_input(fold);
    } else {
        return;
    }
    QP_EACH (step, fold->steps)
        qp_state_of(p, step->node)->group = group;
    group->result = qp_fold_result(fold);
    qp_push(p->ctx, &p->plan->folds, fold);
}

/* Arithmetic */

static void find_composite(qp_placement *p, qp_node *node)
{
    qp_composite found = qp_find_composite(&p->flow, node);
    if (!found.input.node || qp_node_type(node) != QP_FLOAT32 ||
        QP_ANY(part, found.parts, !is_ungrouped(p, *part)))
        return;
    qp_group *group = begin(p, node, found.rule);
    group->operand = found.input;
    group->low = found.low;
    group->high = found.high;
    QP_EACH (part, found.parts)
        qp_state_of(p, *part)->group = group;
}

/* Arithmetic fuses only with a Relu that reads it directly. An Identity between them names the sum,
 * which therefore keeps a range of its own. */
static void fuse_activation(qp_placement *p, qp_node *node, qp_group *group)
{
    qp_node *next = next_of(p, node);
    if (!next || !qp_has_trait(next, QP_FUSES) || qp_state_of(p, node)->has_quantizer ||
        (!group && next->inputs[0].node != node))
        return;
    append(p, group ? group : begin(p, node, "arithmetic"), next);
}

static void find_quantized_layer(qp_placement *p, qp_node *node)
{
    int slot = is_quantizable_layer(p, node) ? qp_weights_slot(&p->flow, node) : -1;
    if (slot >= 0 && qp_quantizer_behind(&p->flow, node->inputs[slot]))
        extend_to_quantizer(p, begin_layer(p, node));
}

static void find_fold_or_composite(qp_placement *p, qp_node *node)
{
    if (qp_role_of(node) == QP_ROLE_BATCH_NORM || !qp_state_of(p, node)->has_quantizer)
        if (is_ungrouped(p, node))
            find_fold(p, node);
    if (is_ungrouped(p, node))
        find_composite(p, node);
}

static void finish_group(qp_placement *p, qp_node *node)
{
    qp_group *group =
        is_quantizable_layer(p, node) ? begin_layer(p, node) : qp_state_of(p, node)->group;
    if (group && group->match && group->first == node)
        finish_layer(p, group);
    else if (group ? group->fold && group->result == node && !qp_has_trait(node, QP_FUSES)
                   : is_ungrouped(p, node) && qp_has_trait(node, QP_TAKES_FUSED))
        fuse_activation(p, node, group);
}

void qp_find_groups(qp_placement *p)
{
    /* In order of priority: a node that one finder has put into a group is lost to the next. */
    static void (*const finders[])(qp_placement *, qp_node *) = {
        find_quantized_layer,
        find_fold_or_composite,
        finish_group,
    };
    for (size_t i = 0; i < QP_LENGTH(finders); i++)
        QP_EACH (node, p->flow.index->order)
            if (qp_facts_of(&p->flow, *node)->on_path)
                finders[i](p, *node);
}
