#include "lib/tensorflow/rewrite/plan/plan.h"

#include "lib/tensorflow/graph/calls.h"

qp_match *qp_plan_add_match(qp_ctx *ctx, qp_plan *plan, qp_node *layer)
{
    qp_match *match =
        qp_clone(ctx, (qp_match){ .layer = layer,
                                  .name = layer->name,
                                  .op_name = layer->op_name,
                                  .weights = { .slot = -1, .shape = QP_UNKNOWN_SHAPE } });
    qp_push(ctx, &match->nodes, layer);
    qp_push(ctx, &plan->matches, match);
    return match;
}

qp_quantizer *qp_plan_add_quantizer(qp_ctx *ctx, qp_plan *plan, const qp_quantizer *quantizer)
{
    qp_quantizer *added = qp_clone(ctx, *quantizer);
    added->index = plan->quantizers.count;
    if (!added->tensor_name.size)
        added->tensor_name = qp_tensor_name(ctx, added->tensor);
    qp_push(ctx, &plan->quantizers, added);
    if (added->match)
        qp_push(ctx, &added->match->quantizers, added);
    return added;
}

qp_quantizer *qp_plan_add_activation(qp_ctx *ctx, qp_plan *plan, qp_tensor tensor, qp_match *match,
                                     const char *rule)
{
    return qp_plan_add_quantizer(ctx, plan,
                                 &(qp_quantizer){ .tensor = tensor,
                                                  .role = QP_ON_ACTIVATION,
                                                  .rule = rule,
                                                  .match = match,
                                                  .bits = (int)plan->options->activation_bits,
                                                  .symmetric = plan->options->symmetric,
                                                  .range = QP_RANGE_AVERAGE,
                                                  .low = -QP_FIRST_BOUND,
                                                  .high = QP_FIRST_BOUND });
}

void qp_plan_skip(qp_ctx *ctx, qp_plan *plan, const qp_node *node, const char *reason,
                  qp_str detail)
{
    qp_push(ctx, &plan->skipped,
            (qp_skip){ .node = node,
                       .name = node->name,
                       .op_name = node->op_name,
                       .reason = reason,
                       .detail = detail,
                       .is_layer = qp_role_of(node) == QP_ROLE_LAYER });
}

void qp_plan_skip_float(qp_ctx *ctx, qp_plan *plan, const qp_node *node, const char *reason,
                        qp_str detail)
{
    qp_plan_skip(ctx, plan, node, reason, detail);
    plan->skipped.items[plan->skipped.count - 1].is_float = true;
}

void qp_plan_add_obstacle(qp_ctx *ctx, qp_plan *plan, qp_str detail, qp_remedy remedy)
{
    qp_warn_with_remedy(ctx, "not_convertible", detail, remedy);
    if (!plan->obstacle.code)
        plan->obstacle = ctx->warnings.items[ctx->warnings.count - 1];
    plan->converts = false;
}

qp_strs qp_terminal_names(qp_ctx *ctx, qp_terminals terminals)
{
    qp_strs names = { 0 };
    QP_EACH (terminal, terminals)
        qp_push(ctx, &names, terminal->name);
    return names;
}

qp_tensors qp_terminal_tensors(qp_ctx *ctx, qp_terminals terminals)
{
    qp_tensors tensors = { 0 };
    QP_EACH (terminal, terminals)
        qp_push(ctx, &tensors, terminal->tensor);
    return tensors;
}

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
