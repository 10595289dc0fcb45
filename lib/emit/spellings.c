#include "lib/emit/spellings.h"

#include "lib/emit/builder.h"

static void respell(qp_builder *b, const qp_spelling *spelling)
{
    qp_node *node = spelling->node;
    const qp_tensor *operands = spelling->operands.items;
    size_t last = spelling->operands.count - 1;
    qp_tensor left = operands[0];
    for (size_t i = 1; i < last; i++)
        left = qp_build(b, "partial", spelling->op, left, operands[i]);

    qp_tensors inputs = { 0 };
    qp_push(b->ctx, &inputs, left);
    if (last > 0)
        qp_push(b->ctx, &inputs,
                operands[last].node
                    ? operands[last]
                    : qp_build_entered(b, qp_build_scalar(b, "y", spelling->constant)));
    for (uint32_t slot = node->input_count; slot < qp_edge_count(node); slot++)
        qp_push(b->ctx, &inputs, node->inputs[slot]);
    qp_node_set_inputs(b->ctx, node, inputs.items, inputs.count);
    qp_node_set_op(node, spelling->op);
    qp_attr_clear(node);
    qp_attr_set_type(b->ctx, node, "T", QP_FLOAT32);
}

void qp_emit_spellings(qp_ctx *ctx, qp_graph *graph, qp_plan *plan)
{
    QP_EACH (spelling, plan->spellings)
        respell(&(qp_builder){ ctx, graph, plan, spelling->node->name, spelling->node }, spelling);
}
