#include "lib/tensorflow/rewrite/analyze/converter/composites.h"

#include "lib/tensorflow/rewrite/analyze/flow/shape_queries.h"

#include <math.h>

static double number_of(const qp_matcher *matcher, qp_tensor tensor)
{
    return qp_constant_number(((const qp_flow *)matcher->state)->ctx, tensor);
}

#define CONSTANT(name, value)                                                                      \
    static bool is_##name(const qp_matcher *matcher, qp_tensor tensor)                             \
    {                                                                                              \
        return fabs(number_of(matcher, tensor) - (value)) < 1e-6;                                  \
    }                                                                                              \
    static const qp_pattern name = { .where = is_##name }

CONSTANT(half, 0.5);
CONSTANT(one, 1);
CONSTANT(three, 3);
CONSTANT(root_two, M_SQRT2);
CONSTANT(root_half, M_SQRT1_2);
CONSTANT(cubic_weight, 0.044715);
CONSTANT(tanh_weight, M_2_SQRTPI / M_SQRT2);

/* The converter fuses a PReLU only if its slopes have three axes. */
static bool is_image_slope(const qp_matcher *matcher, qp_tensor tensor)
{
    return qp_kind_of(matcher->state, tensor) == QP_PARAMETER &&
           qp_parameter_shape(matcher->state, tensor).rank == 3;
}

static bool is_small(const qp_matcher *matcher, qp_tensor tensor)
{
    return fabs(number_of(matcher, tensor)) < 1e-3;
}

/* The int8 kernel normalizes the last of at most four axes. */
static bool sums_last_axis(const qp_matcher *matcher, qp_tensor tensor)
{
    int rank = qp_data_shape(matcher->state, tensor).rank;
    double axis = number_of(matcher, tensor.node->inputs[1]);
    return qp_attr_bool(tensor.node, "keep_dims", false) && rank <= 4 &&

           (axis == -1 || (rank > 0 && axis == rank - 1));
}

/* Each inner node has a capture of its own, which the alternatives of a pattern may share. */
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

/* x / sqrt(sum(x ^ 2)), perhaps with a floor or an epsilon under the root */
static const qp_pattern epsilon   = { .where = is_small };
static const qp_pattern squares   = { { QP_OP_SQUARE }, .in = { &x }, .capture = A };
static const qp_pattern energy    = { { QP_OP_SUM }, .in = { &squares }, .where = sums_last_axis, .capture = B };
static const qp_pattern floored   = { { QP_OP_MAXIMUM, QP_OP_ADD, QP_OP_ADD_V2 }, .in = { &energy, &epsilon }, .capture = C };
static const qp_pattern radicand  = { .one_of = { &floored, &energy } };
static const qp_pattern inverse   = { { QP_OP_RSQRT }, .in = { &radicand }, .capture = D };
static const qp_pattern length    = { { QP_OP_SQRT }, .in = { &radicand }, .capture = D };
static const qp_pattern by_rsqrt  = { { QP_OP_MUL }, .in = { &x, &inverse } };
static const qp_pattern by_length = { { QP_OP_REAL_DIV }, .in = { &x, &length } };
static const qp_pattern unit      = { .one_of = { &by_rsqrt, &by_length } };
/* clang-format on */

static const struct {
    const qp_pattern *pattern;
    const char *rule;
    float low, high;
} composites[] = {
    { .pattern = &prelu, "prelu" },
    { .pattern = &gelu, "gelu" },
    { .pattern = &unit, "l2_normalize", -1, 1 },
};

/* Skips the same ops as the path. */
static qp_tensor look_through(const qp_matcher *matcher, qp_tensor input)
{
    return qp_source_of(matcher->state, input);
}

static qp_tensor match(qp_flow *flow, const qp_pattern *pattern, qp_node *node, qp_nodes *parts)
{
    qp_matcher m = { .state = flow, .look_through = look_through };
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

qp_composite qp_find_composite(qp_flow *flow, qp_node *node)
{
    if (!qp_has_trait(node, QP_ADDS | QP_MULTIPLIES | QP_DIVIDES))
        return (qp_composite){ 0 };
    for (size_t i = 0; i < QP_LENGTH(composites); i++) {
        qp_nodes parts = { 0 };
        qp_tensor input = match(flow, composites[i].pattern, node, &parts);
        if (input.node)
            return (qp_composite){ input, parts, composites[i].rule, composites[i].low,
                                   composites[i].high };
    }
    return (qp_composite){ 0 };
}

bool qp_is_unordered_gelu(qp_flow *flow, qp_node *node, qp_nodes *parts)
{
    return match(flow, &unordered, node, parts).node != NULL;
}
