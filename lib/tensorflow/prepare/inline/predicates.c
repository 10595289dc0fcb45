#include "lib/tensorflow/prepare/inline/predicates.h"

static qp_tensor skip_forwarding(qp_tensor tensor)
{
    return qp_follow(tensor, QP_FORWARDS | QP_RESHAPES, QP_MAY_CHANGE);
}

static int constant_truth(qp_ctx *ctx, qp_node *node)
{
    double value;
    if (node->op != QP_OP_CONST || !qp_constant_scalar(ctx, qp_output(node), &value))
        return -1;
    return value != 0;
}

/* The operand that alone decides an And or an Or, because one of the two is constant. */
static const qp_tensor *deciding_operand(qp_ctx *ctx, const qp_node *node)
{
    for (int side = 0; qp_info(node)->decided_by && side < 2; side++) {
        int truth = constant_truth(ctx, skip_forwarding(node->inputs[side]).node);
        if (truth >= 0)
            return &node->inputs[1 + truth == qp_info(node)->decided_by ? side : !side];
    }
    return NULL;
}

qp_predicate qp_predicate_trace(qp_ctx *ctx, qp_tensor tensor)
{
    enum { MOST_OPERATORS = 16 };
    qp_predicate predicate = { skip_forwarding(tensor).node, false };
    for (int step = 0; step < MOST_OPERATORS; step++) {
        const qp_node *node = predicate.source;
        bool negates = node->op == QP_OP_LOGICAL_NOT;
        bool casts = node->op == QP_OP_CAST && qp_node_type(node) == QP_BOOL;
        const qp_tensor *operand = negates || casts ? node->inputs : deciding_operand(ctx, node);
        if (!operand)
            break;
        predicate = (qp_predicate){ skip_forwarding(*operand).node, predicate.negated != negates };
    }
    return predicate;
}

int qp_predicate_value(qp_ctx *ctx, qp_tensor tensor)
{
    qp_predicate predicate = qp_predicate_trace(ctx, tensor);
    int truth = constant_truth(ctx, predicate.source);
    return truth < 0 ? -1 : truth != predicate.negated;
}
