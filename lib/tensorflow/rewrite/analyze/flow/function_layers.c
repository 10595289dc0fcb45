#include "lib/tensorflow/rewrite/analyze/flow/function_layers.h"

#include "lib/tensorflow/graph/calls.h"

void qp_skip_layers_in_functions(qp_ctx *ctx, const qp_graph *graph, qp_plan *plan)
{
    qp_str advice = plan->options->rules == QP_RULES_CONTRIB
                        ? QP_STR("it is inside a function; rules=full inlines calls")
                        : QP_STR("it is inside a function that cannot be inlined");
    qp_functions functions = qp_called_functions(ctx, graph);
    QP_EACH (function, functions)
        QP_EACH (def, (*function)->nodes)
            if (qp_op_table[qp_graph_op(graph, def->op_name)].role == QP_ROLE_LAYER)
                qp_push(ctx, &plan->skipped,
                        (qp_skip){ .name = qp_name_in(ctx, (*function)->name, def->name),
                                   .op_name = def->op_name,
                                   .reason = "in_function",
                                   .detail = advice,
                                   .is_layer = true });
}
