#include "lib/tensorflow/graph/node.h"

/* Follows at most this many steps, so that a pass stays linear on a chain of identities. */
enum { LONGEST_DETOUR = 256 };

qp_tensor qp_follow(qp_tensor tensor, uint64_t traits, uint64_t stop_traits)
{
    for (int step = 0; step < LONGEST_DETOUR; step++) {
        const qp_node *node = tensor.node;
        if (node->op == QP_OP_IDENTITY_N && (uint32_t)tensor.port < node->input_count)
            tensor = node->inputs[tensor.port];
        else if (qp_has_trait(node, traits) && !qp_has_trait(node, stop_traits))
            tensor = node->inputs[0];
        else
            break;
    }
    return tensor;
}

qp_tensor qp_skip_identities(qp_tensor tensor)
{
    return qp_follow(tensor, QP_FORWARDS, QP_ROUTES);
}

qp_tensor qp_origin(qp_tensor tensor)
{
    return qp_follow(tensor, QP_FORWARDS, 0);
}

void qp_node_set_op(qp_node *node, qp_op op)
{
    node->op = op;
    node->op_name = qp_op_table[op].name;
    node->edited = true;
}

void qp_node_set_input(qp_node *node, uint32_t slot, qp_tensor tensor)
{
    node->inputs[slot] = tensor;
    node->edited = true;
}

void qp_node_set_inputs(qp_ctx *ctx, qp_node *node, const qp_tensor *inputs, size_t count)
{
    node->input_count = node->control_count = 0;
    qp_node_add_inputs(ctx, node, inputs, count);
}

void qp_node_add_inputs(qp_ctx *ctx, qp_node *node, const qp_tensor *inputs, size_t count)
{
    qp_tensor *all = qp_alloc_raw(ctx, (qp_edge_count(node) + count) * sizeof *all);
    uint32_t used = 0;
    for (uint32_t i = 0; i < node->input_count; i++)
        all[used++] = node->inputs[i];
    for (size_t i = 0; i < count; i++)
        if (inputs[i].port != QP_CONTROL)
            all[used++] = inputs[i];
    uint32_t input_count = used;
    for (uint32_t i = node->input_count; i < qp_edge_count(node); i++)
        all[used++] = node->inputs[i];
    for (size_t i = 0; i < count; i++)
        if (inputs[i].port == QP_CONTROL)
            all[used++] = inputs[i];

    node->inputs = all;
    node->input_count = input_count;
    node->control_count = used - input_count;
    node->edited = true;
}

void qp_blame(qp_ctx *ctx, const qp_node *node)
{
    qp_push(ctx, &ctx->culprits, (qp_culprit){ node->name, node->op_name });
}

bool qp_has_one_result(const qp_node *node)
{
    qp_role role = qp_role_of(node);
    return role == QP_ROLE_LAYER || role == QP_ROLE_STORAGE || role == QP_ROLE_QUANTIZER ||
           role == QP_ROLE_JOIN || role == QP_ROLE_FIXED_RANGE || role == QP_ROLE_DECIDES ||
           node->op == QP_OP_PLACEHOLDER ||
           (qp_has_trait(node,
                         QP_ELEMENTWISE | QP_FORWARDS | QP_RESHAPES | QP_REDUCES | QP_POOLS) &&
            !qp_has_trait(node, QP_ROUTES));
}
