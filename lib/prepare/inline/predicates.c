/* Where a predicate comes from, and how deep a node is inside conds and loops. */
#include "lib/prepare/passes.h"

/* Keeps a pass linear on a long chain. */
enum { LONGEST_TRACE = 256 };

/* A default may be fed over, and a variable assigned: neither hands on a known value. */
static qp_tensor skip_forwarding(qp_tensor tensor)
{
    for (int step = 0; step < LONGEST_TRACE; step++) {
        const qp_node *node = tensor.node;
        bool forwards = qp_has_trait(node, QP_FORWARDS) && node->op != QP_OP_PLACEHOLDER_DEFAULT &&
                        node->op != QP_OP_READ_VARIABLE;
        if (node->op == QP_OP_IDENTITY_N && (uint32_t)tensor.port < node->input_count)
            tensor = node->inputs[tensor.port];
        else if (forwards || qp_has_trait(node, QP_RESHAPES) ||
                 (node->op == QP_OP_CAST && qp_node_type(node) == QP_BOOL))
            tensor = node->inputs[0];
        else
            break;
    }
    return tensor;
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
    if (node->op != QP_OP_LOGICAL_AND && node->op != QP_OP_LOGICAL_OR)
        return NULL;
    for (int side = 0; side < 2; side++) {
        int truth = constant_truth(ctx, skip_forwarding(node->inputs[side]).node);
        if (truth >= 0)
            return &node->inputs[truth == (node->op == QP_OP_LOGICAL_OR) ? side : !side];
    }
    return NULL;
}

qp_predicate qp_predicate_trace(qp_ctx *ctx, qp_tensor tensor)
{
    enum { MOST_OPERATORS = 8 };
    qp_predicate predicate = { skip_forwarding(tensor).node, false };
    for (int step = 0; step < MOST_OPERATORS; step++) {
        const qp_node *node = predicate.source;
        bool negates = node->op == QP_OP_LOGICAL_NOT;
        const qp_tensor *operand = negates ? node->inputs : deciding_operand(ctx, node);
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

/* A loop's condition is one level deep, and its body two. */
static uint32_t depth_after(const qp_node *node, uint32_t depth)
{
    uint32_t leaves = qp_is_exit(node) ? 2 : 0;
    if (qp_is_merge(node))
        leaves = !qp_is_back_edge(node->inputs[0]) &&
                 !qp_is_back_edge(node->inputs[node->input_count - 1]);
    if (qp_is_switch(node) || qp_is_enter(node))
        return depth + 1;
    return depth > leaves ? depth - leaves : 0;
}

uint32_t *qp_flow_depths(qp_ctx *ctx, const qp_graph *graph)
{
    uint32_t *depths = qp_new_array(ctx, uint32_t, graph->nodes.count);
    bool has_switches = false;
    QP_EACH (node, graph->nodes)
        has_switches |= qp_is_switch(*node);
    if (!has_switches)
        return depths;

    qp_index *index = qp_index_build(ctx, graph);
    QP_EACH (node, index->order) {
        uint32_t depth = 0;
        for (uint32_t slot = 0; slot < qp_edge_count(*node); slot++) {
            qp_tensor input = (*node)->inputs[slot];
            if (!qp_is_back_edge(input) && depths[input.node->id] > depth)
                depth = depths[input.node->id];
        }
        depths[(*node)->id] = depth_after(*node, depth);
    }
    qp_index_release(ctx, index);
    return depths;
}
