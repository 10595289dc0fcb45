#include "lib/tensorflow/recognize/training_mode.h"

#include "lib/tensorflow/recognize/averages.h"

bool qp_is_training_op(const qp_node *node)
{
    if (qp_role_of(node) == QP_ROLE_BATCH_NORM)
        return qp_attr_bool(node, "is_training", true);
    return qp_is_variance(node) || qp_is(node, QP_OP_RANDOM_UNIFORM);
}

bool qp_is_gradient_step(const qp_node *node)
{
    return qp_name_is_gradient(node->name) ||
           (node->op == QP_OP_UNKNOWN &&
            (qp_op_is_gradient(node->op_name) || qp_op_is_optimizer(node->op_name)));
}

bool qp_graph_trains(qp_ctx *ctx, const qp_graph *graph, const bool *needed)
{
    qp_tensors steps = { 0 };
    QP_EACH (node, graph->nodes)
        if (!needed[(*node)->id] && qp_is_gradient_step(*node))
            qp_push(ctx, &steps, qp_output(*node));
    const bool *is_trained = qp_mark_ancestors(ctx, graph, steps);
    return QP_ANY(node, graph->nodes,
                  needed[(*node)->id] && is_trained[(*node)->id] &&
                      qp_role_of(*node) == QP_ROLE_LAYER);
}
