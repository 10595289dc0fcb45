#include "lib/tensorflow/rewrite/analyze/contrib/contrib_folds.h"

#include "lib/tensorflow/rewrite/analyze/layers/batch_norms.h"
#include "lib/tensorflow/rewrite/analyze/layers/weights.h"

static qp_terminals all_ends(const qp_flow *flow)
{
    qp_terminals ends = { 0 };
    QP_EACH (node, flow->graph->nodes) {
        bool is_end = qp_kind_of_node(flow, *node) == QP_DATA;
        qp_edges readers = qp_readers(flow->index, *node);
        QP_EACH (edge, readers)
            is_end &= qp_kind_of_node(flow, edge->reader) != QP_DATA;
        if (is_end)
            qp_push(flow->ctx, &ends, (qp_terminal){ .tensor = qp_output(*node) });
    }
    return ends;
}

static bool is_known_lead(const qp_node *layer, qp_steps lead)
{
    /* The layers that fold, and the one op that may come between each and its batch norm. */
    static const qp_op between[QP_OP_COUNT] = { [QP_OP_CONV2D] = QP_OP_BATCH_TO_SPACE,
                                                [QP_OP_DEPTHWISE] = QP_OP_BATCH_TO_SPACE,
                                                [QP_OP_MATMUL] = QP_OP_RESHAPE };
    qp_op allowed = between[layer->op];
    return allowed && (lead.count == 0 || (lead.count == 1 && lead.items[0].node->op == allowed));
}

void qp_analyze_contrib_folds(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                              qp_plan *plan)
{
    qp_flow flow = qp_flow_open(ctx, graph, index, plan->inputs);
    qp_flow_trace(&flow, all_ends(&flow));
    bool *is_folded = qp_new_array(ctx, bool, graph->nodes.count);
    QP_EACH (each, index->order) {
        qp_node *node = *each;
        bool is_known =
            qp_role_of(node) == QP_ROLE_BATCH_NORM ||
            (node->op == QP_OP_MUL && qp_str_contains(node->name, QP_STR("BatchNorm/batchnorm")));
        qp_fold *fold =
            is_known && qp_facts_of(&flow, node)->on_path ? qp_find_batch_norm(&flow, node) : NULL;
        qp_steps lead = { 0 };
        qp_node *layer = fold ? qp_find_layer_before(&flow, fold, false, &lead) : NULL;
        if (!layer || !is_known_lead(layer, lead) || is_folded[layer->id] ||
            qp_options_exclude(ctx, plan->options, layer->name))
            continue;
        is_folded[layer->id] = true;
        qp_match *match = qp_plan_add_match(ctx, plan, layer);
        match->weights = qp_weights_describe(&flow, layer, qp_weights_slot(&flow, layer));
        fold->scope = qp_name_scope(layer->name);
        qp_fold_into(&flow, fold, match, lead);
        qp_push(ctx, &plan->folds, fold);
    }
    qp_flow_close(&flow);
}
