#include "lib/tensorflow/rewrite/emit/training/register_variables.h"

#include "lib/tensorflow/graph/variables.h"
#include "lib/tensorflow/rewrite/emit/training/saver_entries.h"

static qp_node *find_group(const qp_graph *graph, const char *name)
{
    qp_node *node = qp_graph_find(graph, qp_str_of(name));
    return node && node->op == QP_OP_NO_OP ? node : NULL;
}

/* Waits for all that the restore op waits for, before the new variables join it. */
static qp_node *add_restore_float(qp_ctx *ctx, qp_graph *graph, const qp_node *restore_op)
{
    qp_tensors waits = { 0 };
    for (uint32_t slot = 0; slot < qp_edge_count(restore_op); slot++)
        qp_push(ctx, &waits, (qp_tensor){ restore_op->inputs[slot].node, QP_CONTROL });
    qp_node *group = qp_graph_add(ctx, graph, qp_str_of(QP_RESTORE_FLOAT_OP), QP_OP_NO_OP);
    qp_node_set_inputs(ctx, group, waits.items, waits.count);
    return group;
}

void qp_emit_variables(qp_ctx *ctx, qp_graph *graph, qp_plan *plan, const qp_savers *savers)
{
    qp_nodes groups = plan->init_ops;
    qp_node *init = find_group(graph, QP_INIT_OP),
            *restore = find_group(graph, QP_RESTORE_FLOAT_OP);
    if (!init)
        init = qp_graph_add(ctx, graph, qp_str_of(QP_INIT_OP), QP_OP_NO_OP);
    if (!restore && savers->main)
        restore = add_restore_float(ctx, graph, savers->main->restore_op);
    qp_push(ctx, &groups, init);
    if (restore)
        qp_push(ctx, &groups, restore);

    qp_tensors initializers = { 0 };
    QP_EACH (variable, plan->variables) {
        qp_variable_def def = { .variable = variable->node,
                                .initializer = variable->initializer,
                                .snapshot = variable->snapshot };
        if (graph->has_collections)
            qp_collect_variable(ctx, graph, "variables", &def);
        qp_push(ctx, &initializers, (qp_tensor){ variable->initializer, QP_CONTROL });
    }
    QP_EACH (group, groups)
        qp_node_add_inputs(ctx, *group, initializers.items, initializers.count);
    qp_emit_saver_entries(ctx, graph, plan, savers);
}
