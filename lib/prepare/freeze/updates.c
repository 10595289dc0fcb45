/* A frozen graph keeps no state. It can do without a step counter or a moving average, but a
 * stateful RNN whose state became a constant would be wrong from its second run on. */
#include "lib/prepare/freeze/updates.h"

#include "lib/graph/index.h"
#include "lib/graph/variables.h"

/* The further results of a batch norm are statistics, and only training needs them updated. */
static bool carries_data(const bool *is_data, qp_tensor tensor)
{
    return is_data[tensor.node->id] &&
           (tensor.port == 0 || qp_role_of(tensor.node) != QP_ROLE_BATCH_NORM);
}

qp_updates qp_find_updates(qp_ctx *ctx, const qp_graph *graph, qp_tensors outputs)
{
    const bool *runs = qp_mark_ancestors(ctx, graph, outputs);
    qp_updates updates = { 0 };
    QP_EACH (node, graph->nodes)
        if (runs[(*node)->id] && qp_has_trait(*node, QP_ASSIGNS))
            qp_push(ctx, &updates, (qp_update){ *node, NULL });
    if (!updates.count)
        return updates;

    bool *is_data = qp_new_array(ctx, bool, graph->nodes.count);
    qp_index *index = qp_index_build(ctx, graph);
    QP_EACH (each, index->order) {
        const qp_node *node = *each;
        is_data[node->id] = qp_role_of(node) == QP_ROLE_INPUT;
        for (uint32_t slot = 0; qp_role_of(node) != QP_ROLE_SHAPE && slot < node->input_count;
             slot++)
            is_data[node->id] |= carries_data(is_data, node->inputs[slot]);
    }
    qp_index_release(ctx, index);
    QP_EACH (update, updates)
        if (carries_data(is_data, update->assignment->inputs[1]))
            update->state = qp_variable_of(update->assignment->inputs[0]);
    return updates;
}

void qp_check_updates(qp_ctx *ctx, qp_updates updates)
{
    qp_strs names = { 0 };
    QP_EACH (update, updates) {
        qp_push(ctx, &names, update->assignment->name);
        if (!update->state || update->state->removed)
            continue;
        qp_blame(ctx, update->assignment);
        qp_fail(ctx, QP_ERR_UNSUPPORTED_GRAPH,
                "the outputs read variable \"%.*s\", which each run changes by its inputs, so it "
                "cannot become a constant. Send the inference graph, with any state as inputs and "
                "outputs",
                QP_SHOW(update->state->name));
    }
    if (names.count)
        qp_warn(ctx, "updates_dropped",
                qp_format(ctx, "the frozen graph keeps no state, so these no longer run: %s",
                          qp_str_list(ctx, names).data));
}
