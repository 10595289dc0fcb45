#include "lib/tensorflow/rewrite/analyze/init_ops.h"

#include "lib/tensorflow/graph/variables.h"

static bool is_our_group(const qp_node *node)
{
    return qp_str_is(node->name, QP_INIT_OP) || qp_str_is(node->name, QP_RESTORE_FLOAT_OP);
}

/* Flags, by id, all that the layers are computed from. */
static const bool *mark_model(qp_ctx *ctx, const qp_graph *graph)
{
    qp_tensors layers = { 0 };
    QP_EACH (node, graph->nodes)
        if (qp_role_of(*node) == QP_ROLE_LAYER)
            qp_push(ctx, &layers, qp_output(*node));
    return qp_mark_ancestors(ctx, graph, layers);
}

static size_t count_initialized(const qp_node *group, qp_node *const *initializers,
                                const bool *in_model)
{
    size_t count = 0;
    for (uint32_t slot = 0; slot < qp_edge_count(group); slot++) {
        const qp_node *node = group->inputs[slot].node;
        uint32_t variable = qp_has_trait(node, QP_ASSIGNS) ? node->inputs[0].node->id : node->id;
        count += initializers[variable] == node && in_model[variable];
    }
    return count;
}

void qp_analyze_init_ops(qp_ctx *ctx, const qp_graph *graph, qp_plan *plan, const qp_savers *savers)
{
    qp_nodes groups = { 0 }, found = { 0 };
    QP_EACH (node, graph->nodes)
        if ((*node)->op == QP_OP_NO_OP && !is_our_group(*node))
            qp_push(ctx, &groups, *node);
    if (groups.count == 0)
        return;

    qp_node **initializers = qp_initializers_find(ctx, graph, savers);
    const bool *in_model = mark_model(ctx, graph);
    const bool *in_step = qp_mark_ancestors(ctx, graph, qp_terminal_tensors(ctx, plan->outputs));
    size_t most = 0;
    QP_EACH (group, groups) {
        if (in_step[(*group)->id])
            continue;
        size_t count = count_initialized(*group, initializers, in_model);
        if (count > most) {
            most = count;
            found.count = 0;
        }
        if (count == most && (count || qp_str_is((*group)->name, "init")))
            qp_push(ctx, &found, *group);
    }
    plan->init_ops = found;
}
