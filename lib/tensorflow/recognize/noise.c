#include "lib/tensorflow/recognize/noise.h"

#include <math.h>

#include "lib/tensorflow/recognize/pattern.h"

/* With u uniform noise, TensorFlow has written the mask of a dropout as
 *
 *     floor(keep + u)    or    cast(u >= rate) */
enum { RATE = 1 };

/* tf.random_uniform stretches its noise to the range from 0 to 1, with a Mul and an Add. */
static const qp_pattern uniform = { .ops = { QP_OP_RANDOM_UNIFORM, QP_OP_STATELESS_UNIFORM } };
static const qp_pattern scaled = { .traits = QP_MULTIPLIES, .in = { &uniform }, .unordered = true };
static const qp_pattern stretched = { .one_of = { &uniform, &scaled } };
static const qp_pattern shifted = { .traits = QP_ADDS, .in = { &stretched }, .unordered = true };
static const qp_pattern draw = { .one_of = { &stretched, &shifted } };

static const qp_pattern rate = { .capture = RATE };
static const qp_pattern compared = { .traits = QP_ORDERS,
                                     .in = { &draw, &rate },
                                     .unordered = true };
static const qp_pattern sum = { .traits = QP_ADDS, .in = { &draw, &rate }, .unordered = true };
static const qp_pattern floored = { { QP_OP_FLOOR }, .in = { &sum } };
static const qp_pattern threshold = { .one_of = { &compared, &floored } };
static const qp_pattern cast = { { QP_OP_CAST }, .in = { &threshold } };
static const qp_pattern mask = { .one_of = { &threshold, &cast } };

static bool is_dropout_mask(qp_tensor tensor)
{
    qp_matcher m = { .skips_identities = true };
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
    qp_matcher m = { .skips_identities = true };
    return qp_pattern_match(&m, &threshold, qp_output((qp_node *)node))
               ? placeholder_behind(ctx, m.captured[RATE])
               : NULL;
}

/* A constant of at least 1, or 1 / keep. */
static bool is_scale(qp_ctx *ctx, qp_tensor tensor)
{
    const qp_node *node = qp_skip_identities(tensor).node;
    return qp_constant_number(ctx, tensor) >= 1 ||
           (qp_has_trait(node, QP_DIVIDES) && !isnan(qp_constant_number(ctx, node->inputs[0])));
}

static bool is_zero(qp_ctx *ctx, qp_tensor tensor)
{
    return qp_skip_identities(tensor).node->op == QP_OP_ZEROS_LIKE ||
           qp_constant_number(ctx, tensor) == 0;
}

/* Where x is scaled to make up for what a mask drops. Without that, the mask means something else.
 */
static qp_edge compensation(qp_ctx *ctx, qp_node *node)
{
    if (qp_has_trait(node, QP_DIVIDES) ||
        (qp_str_is(node->op_name, "Div") && node->input_count == 2))
        return (qp_edge){ node, 0 };
    for (uint32_t slot = 0; qp_has_trait(node, QP_MULTIPLIES) && slot < 2; slot++)
        if (is_scale(ctx, node->inputs[1 - slot]))
            return (qp_edge){ node, slot };
    return (qp_edge){ 0 };
}

/* Where data is scaled by anything that is the same for each batch. */
static qp_edge any_scaling(const qp_kinds *kinds, qp_node *node)
{
    for (uint32_t slot = 0; qp_has_trait(node, QP_MULTIPLIES | QP_DIVIDES) && slot < 2; slot++)
        if (qp_tensor_kind(kinds, node->inputs[slot]) == QP_DATA &&
            qp_tensor_kind(kinds, node->inputs[1 - slot]) <= QP_SETTING)
            return (qp_edge){ node, slot };
    return (qp_edge){ 0 };
}

/* `chooser` is a Select's condition, or else the `other` operand again. */
static qp_noise match_operand(const qp_kinds *kinds, qp_edge applied, qp_tensor other,
                              qp_tensor chooser)
{
    qp_tensor operand = qp_edge_tensor(applied);
    qp_kind kind = qp_tensor_kind(kinds, other), choice = qp_tensor_kind(kinds, chooser);
    kind = kind > choice ? kind : choice;
    if (kind < QP_NOISE)
        return (qp_noise){ 0 };
    bool multiplies = !qp_has_trait(applied.reader, QP_ADDS),
         may_scale = multiplies && !kinds->of[operand.node->id].is_input;
    qp_noise noise = { .applied = applied };
    if (may_scale && is_dropout_mask(chooser) &&
        (qp_tensor_equal(other, chooser) || is_zero(kinds->ctx, other)))
        noise.scaled = compensation(kinds->ctx, qp_skip_identities(operand).node);
    noise.is_dropout = noise.scaled.reader != NULL;
    if (!noise.is_dropout && (kind != QP_NOISE || qp_tensor_kind(kinds, operand) != QP_DATA))
        return (qp_noise){ 0 };
    if (!noise.is_dropout && may_scale)
        noise.scaled = any_scaling(kinds, operand.node);
    noise.input = noise.scaled.reader ? qp_edge_tensor(noise.scaled) : operand;
    return noise;
}

qp_noise qp_noise_match(const qp_kinds *kinds, const qp_node *node)
{
    uint32_t first = qp_is(node, QP_OP_SELECT);
    qp_noise noise = { 0 };
    if (!first && !qp_has_trait(node, QP_ADDS | QP_MULTIPLIES))
        return noise;
    for (uint32_t side = 0; side < 2 && !noise.input.node; side++) {
        qp_tensor other = node->inputs[first + 1 - side];
        noise = match_operand(kinds, (qp_edge){ (qp_node *)node, first + side }, other,
                              first ? node->inputs[0] : other);
    }
    return noise;
}

bool qp_scales_for_noise(const qp_kinds *kinds, const qp_node *node)
{
    qp_edges readers = qp_readers(kinds->index, node);
    return readers.count == 1 && qp_has_trait(node, QP_MULTIPLIES | QP_DIVIDES) &&
           qp_noise_match(kinds, readers.items[0].reader).scaled.reader == node;
}
