#include "lib/tensorflow/rewrite/analyze/flow/training_ops.h"

#include "lib/tensorflow/graph/calls.h"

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
