#include "lib/analyze/converter/composites.h"

#include "lib/analyze/flow/shapes.h"

#include <math.h>

static bool is_about(const qp_matcher *matcher, qp_tensor tensor, double wanted)
{
    const qp_flow *flow = matcher->state;
    double value;
    return qp_constant_scalar(flow->ctx, tensor, &value) && fabs(value - wanted) < 1e-6;
}

#define CONSTANT(name, value)                                                                      \
    static bool is_##name(const qp_matcher *matcher, qp_tensor tensor)                             \
    {                                                                                              \
        return is_about(matcher, tensor, value);                                                   \
    }                                                                                              \
    static const qp_pattern name = { .where = is_##name }

CONSTANT(half, 0.5);
CONSTANT(one, 1);
CONSTANT(three, 3);
CONSTANT(root_two, M_SQRT2);
CONSTANT(root_half, M_SQRT1_2);
CONSTANT(cubic_weight, 0.044715);
CONSTANT(tanh_weight, M_2_SQRTPI / M_SQRT2);

/* The converter wants slopes with one axis fewer than an image has. */
static bool is_image_slope(const qp_matcher *matcher, qp_tensor tensor)
{
    return qp_is_parameter(matcher, tensor) && qp_shape_of(matcher->state, tensor).rank == 3;
}

/* The parts of a match have a capture each; choices may share one. */
enum { X = 1, A, B, C, D, E, F, G };

#define ADDS .traits = QP_ADDS
/* clang-format off */
static const qp_pattern x         = { .capture = X };
static const qp_pattern minus_x   = { { QP_OP_NEG }, .in = { &x }, .capture = A };

/* relu(x) + -alpha * relu(-x) */
static const qp_pattern slope     = { .where = is_image_slope };
static const qp_pattern below     = { { QP_OP_RELU }, .in = { &minus_x }, .capture = B };
static const qp_pattern leak      = { { QP_OP_MUL }, .in = { &slope, &below }, .capture = C };
static const qp_pattern above     = { { QP_OP_RELU }, .in = { &x }, .capture = D };
static const qp_pattern prelu     = { ADDS, .in = { &above, &leak } };

/* 0.5 * x * gate, where the gate is erfc(-x / sqrt(2)), 1 + erf(x / sqrt(2)), or 1 + tanh(...) */
static const qp_pattern mirrored  = { { QP_OP_MUL }, .in = { &minus_x, &root_half }, .unordered = true, .capture = B };
static const qp_pattern by_erfc   = { { QP_OP_ERFC }, .in = { &mirrored }, .capture = C };
static const qp_pattern divided   = { { QP_OP_REAL_DIV }, .in = { &x, &root_two }, .capture = A };
static const qp_pattern shrunk    = { { QP_OP_MUL }, .in = { &x, &root_half }, .unordered = true, .capture = A };
static const qp_pattern narrowed  = { .one_of = { &divided, &shrunk } };
static const qp_pattern by_erf    = { { QP_OP_ERF }, .in = { &narrowed }, .capture = B };
static const qp_pattern cube      = { { QP_OP_POW }, .in = { &x, &three }, .capture = A };
static const qp_pattern cubic     = { { QP_OP_MUL }, .in = { &cubic_weight, &cube }, .unordered = true, .capture = B };
static const qp_pattern bent      = { ADDS, .in = { &x, &cubic }, .capture = C };
static const qp_pattern weighted  = { { QP_OP_MUL }, .in = { &tanh_weight, &bent }, .unordered = true, .capture = D };
static const qp_pattern by_tanh   = { { QP_OP_TANH }, .in = { &weighted }, .capture = E };
static const qp_pattern curve     = { .one_of = { &by_erf, &by_tanh } };
static const qp_pattern lifted    = { ADDS, .in = { &one, &curve }, .unordered = true, .capture = F };
static const qp_pattern gate      = { .one_of = { &by_erfc, &lifted } };
static const qp_pattern half_x    = { { QP_OP_MUL }, .in = { &half, &x }, .unordered = true, .capture = G };
static const qp_pattern gelu      = { { QP_OP_MUL }, .in = { &half_x, &gate } };
static const qp_pattern half_gate = { { QP_OP_MUL }, .in = { &half, &gate }, .capture = G };
static const qp_pattern unordered = { { QP_OP_MUL }, .in = { &x, &half_gate } };
/* clang-format on */

static const struct {
    const char *rule;
    const qp_pattern *pattern;
} composites[] = {
    { "prelu", &prelu },
    { "gelu", &gelu },
};

static qp_tensor match(qp_flow *flow, const qp_pattern *pattern, qp_node *node, qp_nodes *parts)
{
    qp_matcher m = qp_flow_matcher(flow);
    if (!qp_pattern_match(&m, pattern, qp_output(node)))
        return (qp_tensor){ 0 };
    for (int part = A; part <= G; part++)
        if (m.captured[part].node && !qp_sole_use(flow, m.captured[part].node).reader)
            return (qp_tensor){ 0 };
    for (int part = A; part <= G; part++)
        if (m.captured[part].node)
            qp_push(flow->ctx, parts, m.captured[part].node);
    return m.captured[X];
}

qp_tensor qp_find_composite(qp_flow *flow, qp_node *node, qp_nodes *parts, const char **rule)
{
    qp_tensor input = { 0 };
    if (!qp_has_trait(node, QP_ADDS | QP_MULTIPLIES))
        return input;
    for (size_t i = 0; i < QP_LENGTH(composites) && !input.node; i++) {
        input = match(flow, composites[i].pattern, node, parts);
        *rule = composites[i].rule;
    }
    return input;
}

bool qp_is_unordered_gelu(qp_flow *flow, qp_node *node, qp_nodes *parts)
{
    return match(flow, &unordered, node, parts).node != NULL;
}
