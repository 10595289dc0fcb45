#include "lib/tensorflow/rewrite/analyze/contrib/contrib_misses.h"

#include "lib/tensorflow/rewrite/analyze/advice/skip_remedies.h"
#include "lib/tensorflow/rewrite/analyze/flow/lineage.h"
#include "lib/tensorflow/rewrite/analyze/place/full_rules.h"

static void warn(qp_ctx *ctx, const char *code, qp_strs names, const char *fault)
{
    if (names.count)
        qp_warn_with_remedy(
            ctx, code,
            qp_format(ctx, "%s: %s; rules=full mends this", fault, qp_str_list(ctx, names).data),
            QP_USE_FULL_RULES);
}

static void warn_of_quirks(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan)
{
    qp_strs unread = { 0 }, doubled = { 0 }, towers = { 0 }, lopsided = { 0 };
    bool *is_output = qp_new_array(ctx, bool, graph->nodes.count);
    QP_EACH (output, plan->outputs)
        is_output[output->tensor.node->id] = true;
    QP_EACH (each, plan->quantizers) {
        const qp_quantizer *quantizer = *each;
        const qp_node *node = qp_graph_find(graph, quantizer->name);
        const qp_node *before = qp_skip_identities(quantizer->tensor).node;
        if (qp_readers(index, node).count == 0 || is_output[quantizer->tensor.node->id])
            qp_push(ctx, &unread, quantizer->scope);
        if (before->op == QP_OP_SELECT)
            before = before->inputs[1].node;
        if (qp_role_of(before) == QP_ROLE_QUANTIZER)
            qp_push(ctx, &doubled, quantizer->scope);
        if (qp_str_starts(quantizer->scope, QP_STR("clone_")) ||
            qp_str_starts(quantizer->scope, QP_STR("tower_")))
            qp_push(ctx, &towers, quantizer->scope);
        if (quantizer->role == QP_ON_WEIGHTS && !quantizer->symmetric)
            qp_push(ctx, &lopsided, quantizer->scope);
    }
    warn(ctx, "unread_quantizer", unread,
         "these quantizers hang after an output, which stays float");
    warn(ctx, "double_quantizer", doubled,
         "these quantizers round a value that has just been rounded");
    warn(ctx, "tower_variables", towers,
         "the eval graph will not find ranges that are named after a tower");
    warn(ctx, "asymmetric_weights", lopsided,
         "the int8 converter needs symmetric weights, so mode=convert will need symmetric=true for "
         "these");
    plan->converts &= lopsided.count == 0;
}

static void skip_once(qp_ctx *ctx, qp_plan *plan, bool *is_listed, const qp_node *node,
                      qp_str detail)
{
    if (!is_listed[node->id])
        qp_plan_skip_float(ctx, plan, node, "missed_by_contrib", detail);
    is_listed[node->id] = true;
}

static void list_misses(qp_ctx *ctx, const qp_graph *graph, qp_plan *plan, const qp_plan *full)
{
    bool *is_listed = qp_new_array(ctx, bool, graph->nodes.count);
    bool *is_matched = qp_new_array(ctx, bool, graph->nodes.count);
    QP_EACH (match, plan->matches)
        is_matched[(*match)->layer->id] = true;
    QP_EACH (fold, plan->folds)
        if (!(*fold)->match->nodes.items[0]->removed)
            is_matched[(*fold)->match->nodes.items[0]->id] = true;
    QP_EACH (skip, full->skipped) {
        if (!skip->node || skip->is_float || !is_matched[skip->node->id])
            qp_push(ctx, &plan->skipped, *skip);
        if (skip->node)
            is_listed[skip->node->id] = true;
    }
    QP_EACH (fold, full->folds)
        skip_once(ctx, plan, is_listed, qp_fold_result(*fold),
                  QP_STR("tf.contrib.quantize does not fold this batch norm; rules=full does"));
    QP_EACH (each, full->quantizers) {
        const qp_quantizer *missing = *each;
        if (missing->role == QP_ON_WEIGHTS)
            skip_once(ctx, plan, is_listed, missing->match->layer,
                      QP_STR("tf.contrib.quantize leaves this layer's weights in float; rules=full "
                             "does not"));
        else if (missing->range != QP_RANGE_FIXED)
            skip_once(ctx, plan, is_listed, missing->tensor.node,
                      QP_STR("tf.contrib.quantize gives this result no range; rules=full does"));
    }
    /* A layer that already had its quantizers is a match too, so that each layer is counted once.
     */
    QP_EACH (match, full->matches)
        if (!is_matched[(*match)->layer->id] && !is_listed[(*match)->layer->id])
            qp_push(ctx, &plan->matches, *match);
    QP_EACH (skip, plan->skipped)
        skip->is_layer &= !skip->node || !is_matched[skip->node->id];
}

void qp_analyze_contrib_misses(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                               qp_plan *plan)
{
    qp_plan full = { plan->options, plan->inputs, .outputs = plan->outputs };
    qp_analyze_full(ctx, graph, index, &full);
    plan->converts = full.converts;
    plan->obstacle = full.obstacle;
    if (full.existing_quantizers > plan->quantizers.count)
        plan->existing_quantizers = full.existing_quantizers - plan->quantizers.count;
    list_misses(ctx, graph, plan, &full);
    warn_of_quirks(ctx, graph, index, plan);
    qp_analyze_lineage(ctx, index, plan);
}
