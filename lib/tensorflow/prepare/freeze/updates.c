/* A frozen graph keeps no state. It can do without a variable's updates if the outputs do not read
 * that variable, or if they are steps of training. But a stateful RNN or a counter that became a
 * constant would be wrong from its second run on. */
#include "lib/tensorflow/prepare/freeze/updates.h"

#include "lib/tensorflow/graph/index.h"
#include "lib/tensorflow/graph/variables.h"
#include "lib/tensorflow/recognize/kinds.h"

/* Lists the nodes that store in each variable, by its id. */
static qp_nodes *group_by_variable(qp_ctx *ctx, const qp_graph *graph, qp_nodes updates)
{
    qp_nodes *groups = qp_new_array(ctx, qp_nodes, graph->nodes.count);
    QP_EACH (update, updates) {
        const qp_node *variable = qp_variable_of((*update)->inputs[0]);
        if (variable)
            qp_push(ctx, &groups[variable->id], *update);
    }
    return groups;
}

static void refuse_update(const qp_kinds *kinds, const qp_node *update, const qp_node *variable,
                          bool trains)
{
    bool by_inputs = false;
    for (uint32_t slot = 1; slot < update->input_count; slot++)
        by_inputs |= qp_tensor_kind(kinds, update->inputs[slot]) == QP_DATA;
    if (trains && !by_inputs)
        return;
    qp_blame(kinds->ctx, update);
    qp_fail_with_remedy(
        kinds->ctx, QP_ERR_UNSUPPORTED_GRAPH,
        QP_ADVICE("Send the inference graph, with any state as inputs and outputs. In Keras, build "
                  "an RNN with stateful=False and return_state=True, and pass it initial_state"),
        "the outputs read variable \"%.*s\", which each run changes, so it cannot become a "
        "constant",
        QP_SHOW(variable->name));
}

/* Keras seeds a stateless random op from a counter. Frozen, that would give the same numbers in
 * each run, so the op becomes the one that needs no seed. */
static void drop_changing_seed(qp_ctx *ctx, qp_node *node, const qp_nodes *groups)
{
    enum { MOST_STEPS = 16 };
    if (!qp_has_trait(node, QP_RANDOM) || !qp_info(node)->variant_of || node->input_count < 2)
        return;
    const qp_node *seed = node->inputs[1].node;
    for (int step = 0; step < MOST_STEPS && seed->input_count; step++)
        seed = seed->inputs[0].node;
    if (!groups[seed->id].count)
        return;
    qp_attr_set_type(ctx, node, "T", qp_attr_type(node, "Tshape", QP_INT32));
    qp_attr_set_type(ctx, node, "dtype", qp_attr_type(node, "dtype", QP_FLOAT32));
    qp_attr_delete(ctx, node, "Tshape");
    qp_node_set_op(node, qp_info(node)->variant_of);
    qp_node_set_inputs(ctx, node, node->inputs, 1);
}

/* Goes back from the outputs, and at each variable on to what is stored in it: in a delay line, the
 * input passes through several. It lists them in `states`, or refuses them if that is NULL.
 * Returns, by id, the nodes that it met. */
static const bool *find_state(qp_ctx *ctx, const qp_graph *graph, qp_tensors outputs,
                              qp_nodes updates, bool trains, qp_nodes *states)
{
    const qp_nodes *groups = group_by_variable(ctx, graph, updates);
    qp_index *index = qp_index_build(ctx, graph);
    qp_kinds kinds = qp_kinds_find(ctx, graph, index, (qp_tensors){ 0 });
    bool *seen = qp_new_array(ctx, bool, graph->nodes.count);
    qp_tensors pending = { 0 };
    QP_EACH (output, outputs)
        qp_push(ctx, &pending, *output);
    while (pending.count) {
        qp_node *node = qp_follow(qp_pop(pending), 0, 0).node;
        if (seen[node->id])
            continue;
        seen[node->id] = true;
        drop_changing_seed(ctx, node, groups);
        for (uint32_t slot = 0; slot < node->input_count; slot++)
            qp_push(ctx, &pending, node->inputs[slot]);
        if (states && groups[node->id].count)
            qp_push(ctx, states, node);
        QP_EACH (update, groups[node->id]) {
            if (!states)
                refuse_update(&kinds, *update, node, trains);
            qp_push(ctx, &pending, qp_output(*update));
        }
    }
    qp_kinds_release(&kinds);
    qp_index_release(ctx, index);
    return seen;
}

/* Keras advances a layer's seed even where its random numbers are not used. */
static bool advances_unused_seed(const qp_node *update, const bool *is_read)
{
    const qp_node *variable = qp_variable_of(update->inputs[0]);
    return variable && !is_read[variable->id] &&
           qp_str_contains(variable->name, QP_STR("seed_generator_state"));
}

void qp_check_updates(qp_ctx *ctx, qp_graph *graph, qp_tensors outputs, bool trains,
                      qp_nodes *states)
{
    qp_nodes updates = { 0 };
    QP_EACH (node, graph->nodes)
        if (qp_stores_in_variable(*node))
            qp_push(ctx, &updates, *node);
    if (!updates.count)
        return;
    const bool *is_read = find_state(ctx, graph, outputs, updates, trains, trains ? NULL : states);
    qp_strs names = { 0 };
    QP_EACH (update, updates)
        if (!advances_unused_seed(*update, is_read) &&
            !(states && states->count && is_read[(*update)->id]))
            qp_push(ctx, &names, (*update)->name);
    qp_warn_of(ctx, "updates_dropped", "the frozen graph keeps no state, so these no longer run",
               names,
               QP_ADVICE("If the outputs should depend on them, export the model with "
                         "that state as inputs and outputs"));
}
