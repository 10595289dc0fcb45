/* Removes dropout, whatever its rate. TensorFlow has spelled it in three ways, with u uniform
 * noise:
 *
 *     x / keep * floor(keep + u)
 *     x * scale * cast(u >= rate)
 *     select(u >= rate, x / keep, 0)
 *
 * The last node becomes an Identity of x. */
#include "lib/prepare/passes.h"

static const qp_node *source(const qp_node *node, uint32_t slot)
{
    return qp_skip_identities(node->inputs[slot]).node;
}

/* tf.random_uniform stretches its noise to the range from 0 to 1, with a Mul and an Add. */
static bool is_noise(const qp_node *node)
{
    if (qp_has_trait(node, QP_ADDS))
        node = source(node, 0);
    if (node->op == QP_OP_MUL)
        node = source(node, 0);
    return node->op == QP_OP_RANDOM_UNIFORM || node->op == QP_OP_STATELESS_UNIFORM;
}

static bool is_mask(const qp_node *node)
{
    if (node->op == QP_OP_CAST)
        node = source(node, 0);
    if (node->op == QP_OP_GREATER_EQUAL)
        return is_noise(source(node, 0));
    return node->op == QP_OP_FLOOR && qp_has_trait(source(node, 0), QP_ADDS) &&
           is_noise(source(source(node, 0), 1));
}

/* Whether a node makes up for what the mask drops. Without that, the mask means something else. */
static bool rescales(qp_ctx *ctx, const qp_node *node)
{
    double scale;
    if (node->op == QP_OP_REAL_DIV || qp_str_is(node->op_name, "Div"))
        return true;
    if (node->op != QP_OP_MUL)
        return false;
    return qp_constant_scalar(ctx, node->inputs[1], &scale) ? scale >= 1
                                                            : source(node, 1)->op == QP_OP_REAL_DIV;
}

/* The node that scales x, if this one ends a dropout. */
static const qp_node *match(qp_ctx *ctx, const qp_node *node)
{
    bool selects = node->op == QP_OP_SELECT || node->op == QP_OP_SELECT_V2;
    double dropped = 0;
    if (!selects && node->op != QP_OP_MUL)
        return NULL;
    const qp_node *scaled = source(node, selects);
    if (!is_mask(source(node, !selects)) || !rescales(ctx, scaled))
        return NULL;
    bool zeroes = !selects || source(node, 2)->op == QP_OP_ZEROS_LIKE ||
                  (qp_constant_scalar(ctx, node->inputs[2], &dropped) && dropped == 0);
    return zeroes ? scaled : NULL;
}

void qp_remove_dropout(qp_ctx *ctx, qp_graph *graph)
{
    qp_strs removed = { 0 };
    QP_EACH (node, graph->nodes) {
        const qp_node *scaled = match(ctx, *node);
        if (!scaled)
            continue;
        qp_node_make_identity(ctx, *node, scaled->inputs[0], qp_node_type(*node));
        qp_push(ctx, &removed, (*node)->name);
    }
    if (removed.count)
        qp_warn(ctx, "dropout_removed",
                qp_format(ctx, "dropout is for training, and now keeps every value: %s",
                          qp_str_list(ctx, removed).data));
}
