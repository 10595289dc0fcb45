/* Switches batch norms that were exported in training mode to their moving statistics.
 *
 * A moving statistic is a variable that is assigned a mix of itself and the batch's. One with none,
 * such as a layer norm or a graph frozen without them, stays as it is. */
#include "lib/prepare/freeze/moving_statistics.h"

#include "lib/graph/branches.h"
#include "lib/recognize/training_mode.h"

typedef struct average {
    qp_node *batch; /* the statistic, in the variable's shape */
    qp_node *variable;
} average;

/* By id. A fused batch norm has a mean and a variance; a Mean node uses the first place. */
typedef average averages[2];

static bool mixes(const qp_node *node)
{
    return qp_has_trait(node, QP_ADDS | QP_MULTIPLIES) || node->op == QP_OP_SUB ||
           node->op == QP_OP_CAST;
}

/* With zero debiasing, the batch goes to "NAME/biased", from which NAME is computed. */
static qp_node *assigned_variable(const qp_graph *graph, const qp_node *assignment)
{
    qp_node *variable = qp_origin(assignment->inputs[0]).node;
    if (qp_str_is(qp_name_leaf(variable->name), "biased")) {
        qp_str scope = qp_name_scope(variable->name);
        variable = qp_graph_find(graph, scope);
    }
    return variable && qp_role_of(variable) == QP_ROLE_STORAGE ? variable : NULL;
}

static void note_assignment(const qp_graph *graph, const qp_node *assignment, averages *found)
{
    enum { MOST_TERMS = 16 };
    qp_node *variable = assigned_variable(graph, assignment);
    qp_tensor terms[MOST_TERMS] = { assignment->inputs[1] };
    for (size_t next = 0, count = 1; variable && next < count; next++) {
        qp_tensor term = qp_skip_identities(terms[next]);
        qp_node *node = term.node;
        const qp_node *core = node->op == QP_OP_SQUEEZE ? node->inputs[0].node : node;
        if (qp_role_of(node) == QP_ROLE_BATCH_NORM && (term.port == 1 || term.port == 2))
            found[node->id][term.port - 1] = (average){ node, variable };
        else if (core->op == QP_OP_MEAN)
            found[core->id][0] = (average){ node, variable };
        for (uint32_t slot = 0; mixes(node) && slot < node->input_count && count < MOST_TERMS;
             slot++)
            terms[count++] = node->inputs[slot];
    }
}

static qp_tensor read_variable(qp_ctx *ctx, qp_graph *graph, qp_node *variable)
{
    if (variable->op != QP_OP_VAR_HANDLE)
        return qp_output(variable);
    qp_str name = qp_name_in(ctx, variable->name, QP_STR("read"));
    qp_node *read = qp_graph_add(ctx, graph, name, QP_OP_READ_VARIABLE);
    qp_node_set_inputs(ctx, read, &(qp_tensor){ variable, 0 }, 1);
    qp_attr_set_type(ctx, read, "dtype", qp_node_type(variable));
    return qp_output(read);
}

/* An op that averages by itself takes the moving statistics; any other takes empty constants. */
static bool is_stored(qp_tensor tensor)
{
    const qp_node *node = qp_origin(tensor).node;
    qp_value value = qp_constant_describe(node);
    return qp_has_trait(node, QP_VARIABLE) ||
           (node->op == QP_OP_CONST && qp_shape_count(&value.shape) > 0);
}

static bool switch_fused(qp_ctx *ctx, qp_graph *graph, qp_node *norm, const average *found)
{
    enum { MEAN_SLOT = 3 };
    bool averaged = found[0].variable && found[1].variable;
    if (!averaged &&
        !(is_stored(norm->inputs[MEAN_SLOT]) && is_stored(norm->inputs[MEAN_SLOT + 1])))
        return false;
    for (uint32_t i = 0; averaged && i < 2; i++)
        qp_node_set_input(norm, MEAN_SLOT + i, read_variable(ctx, graph, found[i].variable));
    qp_attr_set_bool(ctx, norm, "is_training", false);
    qp_attr_delete(ctx, norm, "_output_shapes");
    return true;
}

static bool switch_moments(qp_ctx *ctx, qp_graph *graph, const qp_node *variance, averages *found,
                           const bool *needed)
{
    const qp_node *mean = qp_skip_identities(variance->inputs[0].node->inputs[1]).node;
    const average moments[] = { found[mean->id][0], found[variance->id][0] };
    for (size_t i = 0; i < 2; i++)
        if (mean->op != QP_OP_MEAN || !moments[i].variable || !needed[moments[i].batch->id])
            return false;
    for (size_t i = 0; i < 2; i++)
        qp_node_make_identity(ctx, moments[i].batch, read_variable(ctx, graph, moments[i].variable),
                              qp_node_type(moments[i].variable));
    return true;
}

void qp_use_moving_statistics(qp_ctx *ctx, qp_graph *graph, qp_tensors outputs)
{
    const bool *needed = qp_mark_ancestors(ctx, graph, outputs);
    const uint32_t *depths = qp_flow_depths(ctx, graph);
    qp_nodes candidates = { 0 };
    QP_EACH (node, graph->nodes)
        if (needed[(*node)->id] && !depths[(*node)->id] && qp_is_training_op(*node) &&
            !qp_has_trait(*node, QP_RANDOM))
            qp_push(ctx, &candidates, *node);
    if (!candidates.count)
        return;

    averages *found = qp_new_array(ctx, averages, graph->nodes.count);
    QP_EACH (node, graph->nodes)
        if (qp_has_trait(*node, QP_ASSIGNS))
            note_assignment(graph, *node, found);
    qp_strs switched = { 0 };
    QP_EACH (each, candidates) {
        qp_node *node = *each;
        if (qp_is_training_op(node) &&
            (node->op == QP_OP_MEAN ? switch_moments(ctx, graph, node, found, needed)
                                    : switch_fused(ctx, graph, node, found[node->id])))
            qp_push(ctx, &switched, node->name);
    }
    if (switched.count)
        qp_warn_with_remedy(
            ctx, "moving_statistics_used",
            qp_format(ctx,
                      "batch norms that were exported in training mode now use their moving "
                      "statistics, and not the batch's: %s",
                      qp_str_list(ctx, switched).data),
            QP_ADVICE("To be sure of what is frozen, export the model with training=False"));
}
