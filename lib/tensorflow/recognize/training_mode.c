#include "lib/tensorflow/recognize/training_mode.h"

#include "lib/tensorflow/graph/calls.h"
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

static bool trains(qp_str name, qp_str op_name, bool by_gradient)
{
    return by_gradient ? qp_op_is_gradient(op_name) || qp_name_is_gradient(name)
                       : qp_op_is_optimizer(op_name);
}

static void blame_all(qp_ctx *ctx, const qp_graph *graph, qp_functions functions, bool by_gradient)
{
    QP_EACH (node, graph->nodes)
        if (trains((*node)->name, (*node)->op_name, by_gradient))
            qp_blame(ctx, *node);
    QP_EACH (function, functions)
        QP_EACH (def, (*function)->nodes)
            if (trains(def->name, def->op_name, by_gradient))
                qp_push(ctx, &ctx->culprits, (qp_culprit){ def->name, def->op_name });
}

void qp_refuse_training_ops(qp_ctx *ctx, const qp_graph *graph, bool called_only)
{
    qp_functions called = qp_called_functions(ctx, graph), all = { 0 };
    QP_EACH (function, graph->functions)
        qp_push(ctx, &all, *function);
    blame_all(ctx, graph, called_only ? called : all, false);
    /* tf.function may keep the gradient of a call in the library, though nothing uses it. */
    if (ctx->culprits.count == 0)
        blame_all(ctx, graph, called, true);
    if (ctx->culprits.count == 0)
        return;
    const qp_culprit *first = ctx->culprits.items;
    ctx->remedy = (qp_remedy){ QP_STR("Add quantizers to the graph as it is, with its optimizer"),
                               { { "mode", QP_STR("qdq-training") } } };
    qp_fail(ctx, QP_ERR_TRAINING_OPS_FOUND,
            "Training op found in graph: \"%.*s\" (%.*s), %zu in all. Quantizers added now would "
            "be left out of the gradients: export the graph before adding the optimizer, or use "
            "mode=qdq-training",
            QP_SHOW(first->name), QP_SHOW(first->op), ctx->culprits.count);
}
