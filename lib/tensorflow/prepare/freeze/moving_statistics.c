/* Switches batch norms that were exported in training mode to their moving statistics.
 *
 * A moving statistic is a variable that is assigned a mix of itself and the batch's. One with none,
 * such as a layer norm or a graph frozen without them, stays as it is. */
#include "lib/tensorflow/prepare/freeze/moving_statistics.h"

#include "lib/tensorflow/graph/branches.h"
#include "lib/tensorflow/graph/random.h"
#include "lib/tensorflow/recognize/averages.h"
#include "lib/tensorflow/recognize/moments.h"
#include "lib/tensorflow/recognize/training_mode.h"

/* With zero debiasing, the batch goes to "NAME/biased", from which NAME is computed. */
static qp_average find_average(const qp_graph *graph, const qp_kinds *kinds, qp_tensor start,
                               const qp_node *stop)
{
    qp_average found = qp_find_average(kinds, start, stop);
    if (found.variable && qp_str_is(qp_name_leaf(found.variable->name), "biased"))
        found.variable = qp_graph_find(graph, qp_name_scope(found.variable->name));
    return found.variable && qp_has_trait(found.variable, QP_VARIABLE) ? found : (qp_average){ 0 };
}

/* A batch norm, with its mean and its variance. */
typedef struct norm {
    qp_node *node; /* the fused op, or the mean of squares */
    qp_average averages[2];
} norm;

typedef QP_VEC(norm) norms;

/* Those inside conds are left to the learning phase. */
static norms find_norms(qp_ctx *ctx, const qp_graph *graph, const bool *needed)
{
    norms found = { 0 };
    qp_branches branches = qp_nesting_find(ctx, graph);
    qp_index *index = qp_index_build(ctx, graph);
    qp_kinds kinds = qp_kinds_find(ctx, graph, index, (qp_tensors){ 0 });
    QP_EACH (node, graph->nodes) {
        if (!needed[(*node)->id] || qp_branch_of(&branches, qp_output(*node)))
            continue;
        qp_node *mean = qp_mean_beside(ctx, index, *node);
        if (!mean && !(qp_role_of(*node) == QP_ROLE_BATCH_NORM && qp_is_training_op(*node)))
            continue;
        qp_average variance = find_average(graph, &kinds, (qp_tensor){ *node, mean ? 0 : 2 }, NULL);
        qp_tensor start = mean ? qp_output(mean) : (qp_tensor){ *node, 1 };
        qp_push(ctx, &found,
                (norm){ *node, { find_average(graph, &kinds, start, variance.update), variance } });
    }
    qp_kinds_release(&kinds);
    qp_index_release(ctx, index);
    return found;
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

static bool switch_fused(qp_ctx *ctx, qp_graph *graph, qp_node *fused, const qp_average *found)
{
    enum { MEAN_SLOT = 3 };
    bool averaged = found[0].variable && found[1].variable;
    if (!averaged &&
        !(is_stored(fused->inputs[MEAN_SLOT]) && is_stored(fused->inputs[MEAN_SLOT + 1])))
        return false;
    for (uint32_t i = 0; averaged && i < 2; i++)
        qp_node_set_input(fused, MEAN_SLOT + i, read_variable(ctx, graph, found[i].variable));
    qp_attr_set_bool(ctx, fused, "is_training", false);
    qp_attr_delete(ctx, fused, "_output_shapes");
    return true;
}

static bool switch_moments(qp_ctx *ctx, qp_graph *graph, const qp_average *moments,
                           const bool *needed)
{
    for (size_t i = 0; i < 2; i++)
        if (!moments[i].variable || !needed[moments[i].statistic->id])
            return false;
    for (size_t i = 0; i < 2; i++)
        qp_node_make_identity(ctx, moments[i].statistic,
                              read_variable(ctx, graph, moments[i].variable),
                              qp_node_type(moments[i].variable));
    return true;
}

void qp_use_moving_statistics(qp_ctx *ctx, qp_graph *graph, qp_tensors outputs)
{
    const bool *needed = qp_mark_ancestors(ctx, graph, outputs);
    norms found = find_norms(ctx, graph, needed);
    qp_strs switched = { 0 };
    QP_EACH (each, found)
        if (qp_role_of(each->node) == QP_ROLE_BATCH_NORM
                ? switch_fused(ctx, graph, each->node, each->averages)
                : switch_moments(ctx, graph, each->averages, needed))
            qp_push(ctx, &switched, each->node->name);
    if (switched.count)
        qp_warn_with_remedy(
            ctx, "moving_statistics_used",
            qp_format(ctx,
                      "batch norms that were exported in training mode now use their moving "
                      "statistics, and not the batch's: %s",
                      qp_str_list(ctx, switched).data),
            QP_EXPORT_FOR_INFERENCE);
}
