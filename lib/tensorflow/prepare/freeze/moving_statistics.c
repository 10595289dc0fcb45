/* Switches batch norms that were exported in training mode to their moving statistics.
 *
 * A moving statistic is a variable that is assigned a mix of itself and the batch's. One with none,
 * such as a layer norm or a graph frozen without them, stays as it is. So do those of a model that
 * is meant to normalize by the batch, as many generators are. */
#include "lib/tensorflow/prepare/freeze/moving_statistics.h"

#include "lib/tensorflow/graph/branches.h"
#include "lib/tensorflow/graph/random.h"
#include "lib/tensorflow/graph/variables.h"
#include "lib/tensorflow/import/shapes.h"
#include "lib/tensorflow/recognize/averages.h"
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

enum { MEAN_SLOT = 3 }; /* of the fused op; the variance follows */

/* A batch norm, with its mean and its variance. */
typedef struct norm {
    qp_node *node; /* the fused op, or the mean of squares */
    qp_average averages[2];
} norm;

typedef QP_VEC(norm) norms;

/* An op that averages by itself takes the moving statistics; any other takes empty constants. */
static bool is_stored(qp_tensor tensor)
{
    const qp_node *node = qp_origin(tensor).node;
    qp_value value = qp_constant_describe(node);
    return qp_has_trait(node, QP_VARIABLE) ||
           (node->op == QP_OP_CONST && qp_shape_count(&value.shape) > 0);
}

static bool is_fused(const norm *each)
{
    return qp_role_of(each->node) == QP_ROLE_BATCH_NORM;
}

static bool is_averaged(const norm *each)
{
    return each->averages[0].variable && each->averages[1].variable;
}

static bool has_moving_statistics(const norm *each, const bool *needed)
{
    qp_tensor *inputs = each->node->inputs;
    if (is_fused(each))
        return is_averaged(each) ||
               (is_stored(inputs[MEAN_SLOT]) && is_stored(inputs[MEAN_SLOT + 1]));
    return is_averaged(each) && needed[each->averages[0].statistic->id] &&
           needed[each->averages[1].statistic->id];
}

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
        norm each = { *node, { find_average(graph, &kinds, start, variance.update), variance } };
        if (has_moving_statistics(&each, needed))
            qp_push(ctx, &found, each);
    }
    qp_kinds_release(&kinds);
    qp_index_release(ctx, index);
    return found;
}

static void switch_norm(qp_ctx *ctx, qp_graph *graph, const norm *each)
{
    for (uint32_t i = 0; is_averaged(each) && i < 2; i++) {
        const qp_average *average = &each->averages[i];
        qp_tensor moving = qp_output(qp_has_trait(average->variable, QP_GIVES_REFERENCE)
                                         ? average->variable
                                         : qp_add_read(ctx, graph, average->variable, "read"));
        qp_dtype dtype = qp_node_type(average->variable);
        if (is_fused(each))
            qp_node_set_input(each->node, MEAN_SLOT + i, moving);
        else
            qp_node_make_identity(ctx, average->statistic, moving, dtype);
        qp_node_make_identity(ctx, average->update, moving, dtype);
    }
    if (is_fused(each)) {
        qp_attr_set_bool(ctx, each->node, "is_training", false);
        qp_attr_delete(ctx, each->node, "_output_shapes");
    }
}

/* Whether a node looks like a part of one of Keras' layers that prepare images. Those resize, draw
 * random numbers or, before the first weights, crop or look at the whole image. */
static bool prepares_images(const qp_node *node, bool is_after_layer)
{
    if (qp_str_contains(node->name, QP_STR("/up_sampling")) ||
        qp_str_contains(node->name, QP_STR("/cropping")))
        return false;
    bool is_unknown = node->op == QP_OP_UNKNOWN;
    return qp_has_trait(node, QP_RESIZES) || qp_draws_random_numbers(node) ||
           (is_unknown && (qp_str_starts(node->op_name, QP_STR("Resize")) ||
                           qp_str_is(node->op_name, "ScaleAndTranslate"))) ||
           qp_str_contains(node->name, QP_STR("/pipeline")) ||
           (!is_after_layer && (is_unknown || qp_has_trait(node, QP_SLICES | QP_REDUCES)) &&
            node->input_count && qp_declared_shape(node->inputs[0]).rank >= 3);
}

/* The `training` of those layers defaults to true, and Keras 3 hands that on to every layer that it
 * calls later. The graph's nodes are in the order of the calls, and its batch norms are not fused.
 */
static bool keras_turned_training_on(const qp_graph *graph, const norm *first, const bool *needed)
{
    bool is_after_layer = false;
    for (size_t id = 0; !is_fused(first) && id < first->node->id; id++) {
        const qp_node *node = graph->nodes.items[id];
        if (needed[id] && prepares_images(node, is_after_layer))
            return true;
        is_after_layer |= needed[id] && qp_role_of(node) == QP_ROLE_LAYER;
    }
    return false;
}

bool qp_use_moving_statistics(qp_ctx *ctx, qp_graph *graph, const bool *needed, bool trains)
{
    norms found = find_norms(ctx, graph, needed);
    qp_strs names = { 0 };
    QP_EACH (each, found)
        qp_push(ctx, &names, each->node->name);
    if (!names.count)
        return true;
    /* Quantizers were trained on the weights that the moving statistics fold into. */
    bool has_quantizers = QP_ANY(node, graph->nodes, qp_role_of(*node) == QP_ROLE_QUANTIZER);
    if (!trains && !has_quantizers && !keras_turned_training_on(graph, found.items, needed)) {
        qp_warn_of(ctx, "batch_statistics",
                   "these batch norms are in training mode, so the result normalizes by "
                   "each batch, as the model does",
                   names, QP_EXPORT_FOR_INFERENCE);
        return false;
    }
    QP_EACH (each, found)
        switch_norm(ctx, graph, each);
    qp_warn_of(ctx, "moving_statistics_used",
               "batch norms that were exported in training mode now use their moving "
               "statistics, and not the batch's",
               names, QP_EXPORT_FOR_INFERENCE);
    return true;
}
