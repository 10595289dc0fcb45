/* Removes dropout, whatever its rate. TensorFlow has spelled it in three ways, with u uniform
 * noise:
 *
 *     x / keep * floor(keep + u)
 *     x * scale * cast(u >= rate)
 *     select(u >= rate, x / keep, 0)
 *
 * Operands may come in either order. The last node becomes an Identity of x. */
#include "lib/prepare/freeze/remove_dropout.h"

static const qp_node *source(const qp_node *node, uint32_t slot)
{
    return qp_skip_identities(node->inputs[slot]).node;
}

static bool is_uniform(const qp_node *node)
{
    return node->op == QP_OP_RANDOM_UNIFORM || node->op == QP_OP_STATELESS_UNIFORM;
}

static bool is_stretched(const qp_node *node)
{
    return is_uniform(node) ||
           (node->op == QP_OP_MUL && (is_uniform(source(node, 0)) || is_uniform(source(node, 1))));
}

/* tf.random_uniform stretches its noise to the range from 0 to 1, with a Mul and an Add. */
static bool is_noise(const qp_node *node)
{
    return is_stretched(node) || (qp_has_trait(node, QP_ADDS) &&
                                  (is_stretched(source(node, 0)) || is_stretched(source(node, 1))));
}

static bool is_mask(const qp_node *node)
{
    if (node->op == QP_OP_CAST)
        node = source(node, 0);
    if (node->op == QP_OP_GREATER_EQUAL || node->op == QP_OP_GREATER ||
        node->op == QP_OP_LESS_EQUAL || node->op == QP_OP_LESS)
        return is_noise(source(node, 0)) || is_noise(source(node, 1));
    const qp_node *sum = node->op == QP_OP_FLOOR ? source(node, 0) : NULL;
    return sum && qp_has_trait(sum, QP_ADDS) &&
           (is_noise(source(sum, 0)) || is_noise(source(sum, 1)));
}

/* A constant of at least 1, or 1 / keep. */
static bool is_scale(qp_ctx *ctx, qp_tensor tensor)
{
    const qp_node *node = qp_skip_identities(tensor).node;
    double value;
    if (qp_constant_scalar(ctx, tensor, &value))
        return value >= 1;
    return node->op == QP_OP_REAL_DIV && qp_constant_scalar(ctx, node->inputs[0], &value);
}

/* x, if the node scales it to make up for what the mask drops. Without that, the mask means
 * something else. */
static qp_tensor unscaled(qp_ctx *ctx, const qp_node *node)
{
    if (node->op == QP_OP_REAL_DIV || (qp_str_is(node->op_name, "Div") && node->input_count == 2))
        return node->inputs[0];
    for (uint32_t slot = 0; node->op == QP_OP_MUL && slot < 2; slot++)
        if (is_scale(ctx, node->inputs[1 - slot]))
            return node->inputs[slot];
    return (qp_tensor){ 0 };
}

/* x, if this node ends a dropout of it. */
static qp_tensor match(qp_ctx *ctx, const qp_node *node)
{
    for (uint32_t slot = 0; node->op == QP_OP_MUL && slot < 2; slot++)
        if (is_mask(source(node, 1 - slot)))
            return unscaled(ctx, source(node, slot));
    if ((node->op != QP_OP_SELECT && node->op != QP_OP_SELECT_V2) || !is_mask(source(node, 0)))
        return (qp_tensor){ 0 };
    double dropped;
    for (uint32_t slot = 1; slot <= 2; slot++)
        if (source(node, 3 - slot)->op == QP_OP_ZEROS_LIKE ||
            (qp_constant_scalar(ctx, node->inputs[3 - slot], &dropped) && dropped == 0))
            return unscaled(ctx, source(node, slot));
    return (qp_tensor){ 0 };
}

void qp_remove_dropout(qp_ctx *ctx, qp_graph *graph)
{
    qp_strs removed = { 0 };
    QP_EACH (node, graph->nodes) {
        qp_tensor x = match(ctx, *node);
        if (!x.node)
            continue;
        qp_node_make_identity(ctx, *node, x, qp_node_type(*node));
        qp_push(ctx, &removed, (*node)->name);
    }
    if (removed.count)
        qp_warn_with_remedy(
            ctx, "dropout_removed",
            qp_format(ctx, "dropout is for training, and now keeps every value: %s",
                      qp_str_list(ctx, removed).data),
            QP_ADVICE("To be sure of what is frozen, export the model with training=False"));
}
