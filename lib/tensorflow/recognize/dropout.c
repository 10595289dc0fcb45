#include "lib/tensorflow/recognize/dropout.h"

#include "lib/tensorflow/recognize/pattern.h"

enum { RATE = 1 };

/* tf.random_uniform stretches its noise to the range from 0 to 1, with a Mul and an Add. */
static const qp_pattern uniform = { .ops = { QP_OP_RANDOM_UNIFORM, QP_OP_STATELESS_UNIFORM } };
static const qp_pattern scaled = { .traits = QP_MULTIPLIES, .in = { &uniform }, .unordered = true };
static const qp_pattern stretched = { .one_of = { &uniform, &scaled } };
static const qp_pattern shifted = { .traits = QP_ADDS, .in = { &stretched }, .unordered = true };
static const qp_pattern noise = { .one_of = { &stretched, &shifted } };

static const qp_pattern rate = { .capture = RATE };
static const qp_pattern compared = { .traits = QP_ORDERS,
                                     .in = { &noise, &rate },
                                     .unordered = true };
static const qp_pattern sum = { .traits = QP_ADDS, .in = { &noise, &rate }, .unordered = true };
static const qp_pattern floored = { { QP_OP_FLOOR }, .in = { &sum } };
static const qp_pattern threshold = { .one_of = { &compared, &floored } };
static const qp_pattern cast = { { QP_OP_CAST }, .in = { &threshold } };
static const qp_pattern mask = { .one_of = { &threshold, &cast } };

bool qp_is_dropout_mask(qp_tensor tensor)
{
    qp_matcher m = { .look_through = qp_past_identities };
    return qp_pattern_match(&m, &mask, qp_skip_identities(tensor));
}

enum { MOST_STEPS = 6 };

/* The placeholder that a tensor is computed from with constants alone, as in 1 - keep. */
static qp_node *placeholder_behind(qp_ctx *ctx, qp_tensor tensor)
{
    for (int step = 0; step < MOST_STEPS; step++) {
        qp_node *node = qp_skip_identities(tensor).node;
        qp_spend_on(ctx, node);
        if (qp_role_of(node) == QP_ROLE_INPUT)
            return node->op == QP_OP_PLACEHOLDER && qp_attr_shape(node, "shape").rank <= 0 ? node
                                                                                           : NULL;
        if (!qp_has_trait(node, QP_SUBTRACTS | QP_CASTS))
            break;
        tensor = node->inputs[qp_has_trait(node, QP_SUBTRACTS)];
    }
    return NULL;
}

qp_node *qp_dropout_rate(qp_ctx *ctx, const qp_node *node)
{
    qp_matcher m = { .look_through = qp_past_identities };
    return qp_pattern_match(&m, &threshold, qp_output((qp_node *)node))
               ? placeholder_behind(ctx, m.captured[RATE])
               : NULL;
}
