#include "lib/emit/training/register_variables.h"

#include "lib/emit/training/saver_entries.h"
#include "lib/graph/variables.h"

static const char INIT[] = "quantd/init", RESTORE_FLOAT[] = "quantd/restore_float";

static bool is_our_group(const qp_node *node)
{
    return qp_str_is(node->name, INIT) || qp_str_is(node->name, RESTORE_FLOAT);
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

/* The groups of initializers that cover the most of the model. The others reset metrics, optimizer
 * slots or single layers, perhaps in mid-training, and must leave the ranges alone. A model with no
 * variables has an empty group, which only its name gives away. A group that the outputs wait for
 * runs in every step, so it is none of them. */
static qp_nodes find_init_ops(qp_ctx *ctx, const qp_graph *graph, const qp_plan *plan,
                              const qp_savers *savers)
{
    qp_nodes groups = { 0 }, found = { 0 };
    QP_EACH (node, graph->nodes)
        if ((*node)->op == QP_OP_NO_OP && !is_our_group(*node))
            qp_push(ctx, &groups, *node);
    if (groups.count == 0)
        return found;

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
    return found;
}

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
    qp_node *group = qp_graph_add(ctx, graph, qp_str_of(RESTORE_FLOAT), QP_OP_NO_OP);
    qp_node_set_inputs(ctx, group, waits.items, waits.count);
    return group;
}

void qp_emit_variables(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    if (plan->variables.count == 0)
        return;
    qp_savers savers = qp_savers_find(ctx, graph, NULL);
    qp_savers_check(ctx, graph, &savers);

    qp_nodes groups = find_init_ops(ctx, graph, plan, &savers);
    qp_node *init = find_group(graph, INIT), *restore = find_group(graph, RESTORE_FLOAT);
    if (!init)
        init = qp_graph_add(ctx, graph, qp_str_of(INIT), QP_OP_NO_OP);
    if (!restore && savers.main)
        restore = add_restore_float(ctx, graph, savers.main->restore_op);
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
    qp_emit_saver_entries(ctx, graph, plan, &savers);
}
