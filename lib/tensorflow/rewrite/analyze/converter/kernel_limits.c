#include "lib/tensorflow/rewrite/analyze/converter/kernel_limits.h"

#include <math.h>

enum { MOST_NODES = 12, MOST_VALUES = 1 << 16 };
static const double MASKING = 1000;

const qp_converter_op qp_converter_ops[QP_OP_COUNT] = {
    [QP_OP_CONV2D] = { .traits = QP_FUSES_BIAS | QP_PER_CHANNEL },
    [QP_OP_CONV3D] = { .traits = QP_FUSES_BIAS | QP_STAYS_FLOAT },
    [QP_OP_DEPTHWISE] = { .traits = QP_FUSES_BIAS | QP_PER_CHANNEL },
    [QP_OP_CONV2D_TRANSPOSE] = { .traits =
                                     QP_FUSES_BIAS | QP_RELU_NEEDS_BIAS | QP_ROUNDS_CONSTANT },
    [QP_OP_MATMUL] = { .traits = QP_FUSES_BIAS },
    [QP_OP_EINSUM] = { .traits = QP_FUSES_NOTHING },
    [QP_OP_SQUARED_DIFFERENCE] = { .most_broadcast_axes = 4 },
    [QP_OP_MAX_POOL] = { .traits = QP_SWAPS_QUANTIZER },
    [QP_OP_SQUEEZE] = { .traits = QP_FUSES_ACROSS },
    [QP_OP_STRIDED_SLICE] = { .most_axes = 5 },
    [QP_OP_BROADCAST_TO] = { .traits = QP_NEVER_RESCALES | QP_BECOMES_PRODUCT },
    [QP_OP_REVERSE] = { .traits = QP_NEVER_RESCALES },
    [QP_OP_IS_FINITE] = { .traits = QP_STAYS_FLOAT },
};

bool qp_takes_fused(const qp_node *layer, const qp_weights *weights)
{
    if (qp_has_converter_trait(layer, QP_FUSES_NOTHING) ||
        (weights->slot != 1 && !qp_has_trait(layer, QP_CONVOLVES)))
        return false;
    /* To the converter, a batch of matrices times one matrix is a plain product. */
    return qp_has_converter_trait(layer, QP_FUSES_BIAS) || weights->shape.rank == 2;
}

static bool holds_huge_value(const qp_flow *flow, const qp_node *node)
{
    qp_value value = qp_constant_describe(node);
    int64_t count = qp_shape_count(&value.shape);
    if (value.dtype != QP_FLOAT32 || count > MOST_VALUES ||
        !qp_constant_value(flow->ctx, node, &value))
        return false;
    for (int64_t i = 0; i < count; i++)
        if (fabs(qp_value_at(&value, (size_t)i)) >= MASKING)
            return true;
    return false;
}

/* scores + (1 - mask) * -1e9 before a softmax, or a Select to that effect. */
static bool masks_scores(const qp_flow *flow, qp_node *node)
{
    const qp_node *reader = qp_sole_use(flow, node).reader;
    if (reader && qp_has_trait(reader, QP_RESHAPES))
        reader = qp_sole_use(flow, reader).reader;
    if (!reader || !qp_has_trait(reader, QP_SOFTMAXES) || !qp_has_trait(node, QP_ELEMENTWISE))
        return false;
    const qp_node *found[MOST_NODES] = { node };
    for (size_t i = 0, count = 1; i < count; i++) {
        if (found[i]->op == QP_OP_CONST && holds_huge_value(flow, found[i]))
            return true;
        if (!qp_has_trait(found[i], QP_ELEMENTWISE) && qp_role_of(found[i]) != QP_ROLE_KEEPS_RANGE)
            continue;
        for (uint32_t slot = 0; slot < found[i]->input_count && count < MOST_NODES; slot++)
            if (qp_is_operand(found[i], slot))
                found[count++] = qp_source_of(flow, found[i]->inputs[slot]).node;
    }
    return false;
}

/* Padding with the lowest float, so that a max pool never takes it. */
static bool masks_border(const qp_flow *flow, const qp_node *node)
{
    const qp_node *reader = node->op == QP_OP_PAD_V2 ? qp_sole_use(flow, node).reader : NULL;
    if (reader && qp_has_trait(reader, QP_RESHAPES))
        reader = qp_sole_use(flow, reader).reader;
    return reader && reader->op == QP_OP_MAX_POOL &&
           qp_constant_number(flow->ctx, node->inputs[2]) <= -MASKING;
}

static bool has_many_axes(qp_flow *flow, qp_node *node, qp_shape_source *shape_of)
{
    int most = qp_converter_ops[node->op].most_axes;
    return most && (shape_of(flow, qp_output(node)).rank > most ||
                    shape_of(flow, node->inputs[0]).rank > most);
}

static bool broadcasts_many_axes(qp_flow *flow, qp_node *node, qp_shape_source *shape_of)
{
    int most = qp_converter_ops[node->op].most_broadcast_axes;
    if (!most)
        return false;
    qp_shape x = shape_of(flow, node->inputs[0]), y = shape_of(flow, node->inputs[1]);
    return (x.rank > most || y.rank > most) &&
           (x.rank != y.rank || memcmp(x.dims, y.dims, (size_t)x.rank * sizeof *x.dims) != 0);
}

const qp_kernel_limit *qp_find_kernel_limit(qp_flow *flow, qp_node *node, qp_shape_source *shape_of)
{
    static const qp_kernel_limit mask = {
        "unbounded_mask",
        "a range that holds this mask would leave no precision for the values: mask with about -20"
    };
    static const qp_kernel_limit rank = { "no_int8_kernel",
                                          "its int8 kernel takes five axes: reshape it first" };
    static const qp_kernel_limit broadcast = {
        "no_int8_kernel", "its int8 kernel broadcasts four axes: reshape it first"
    };
    static const qp_kernel_limit padding = {
        "no_int8_kernel", "its int8 kernel takes no explicit padding: pad it first"
    };
    if (masks_scores(flow, node) || masks_border(flow, node))
        return &mask;
    if (has_many_axes(flow, node, shape_of))
        return &rank;
    if (broadcasts_many_axes(flow, node, shape_of))
        return &broadcast;
    if (qp_has_trait(node, QP_POOLS) && qp_str_is(qp_attr_string(node, "padding"), "EXPLICIT"))
        return &padding;
    return NULL;
}
