/* Activations that TensorFlow spells as several ops, some with no int8 kernel, and that the
 * converter puts together again as long as no quantizer comes between them. */
#include "lib/analyze/placement.h"

enum { X = 1, FIRST_PART };

static const qp_pattern x = { .capture = X };
static const qp_pattern parameter = { .where = qp_is_parameter };

/* relu(x) + -alpha * relu(-x) */
static const qp_pattern positive = { { QP_OP_RELU }, .in = { &x }, .capture = FIRST_PART };
static const qp_pattern negated = { { QP_OP_NEG }, .in = { &x }, .capture = FIRST_PART + 1 };
static const qp_pattern negative = { { QP_OP_RELU },
                                     .in = { &negated },
                                     .capture = FIRST_PART + 2 };
static const qp_pattern leak = { { QP_OP_MUL },
                                 .in = { &parameter, &negative },
                                 .capture = FIRST_PART + 3 };
static const qp_pattern prelu = { { QP_OP_ADD, QP_OP_ADD_V2 }, .in = { &positive, &leak } };

static const struct {
    const char *rule;
    const qp_pattern *pattern;
} composites[] = {
    { "prelu", &prelu },
};

qp_tensor qp_find_composite(qp_flow *flow, qp_node *node, qp_nodes *parts, const char **rule)
{
    if (!qp_has_trait(node, QP_ELEMENTWISE))
        return (qp_tensor){ 0 };
    qp_matcher m = qp_flow_matcher(flow);
    for (size_t i = 0; i < QP_LENGTH(composites); i++) {
        if (!qp_pattern_match(&m, composites[i].pattern, qp_output(node)))
            continue;
        for (int part = FIRST_PART; part < QP_CAPTURE_COUNT; part++)
            if (m.captured[part].node)
                qp_push(flow->ctx, parts, m.captured[part].node);
        *rule = composites[i].rule;
        return m.captured[X];
    }
    return (qp_tensor){ 0 };
}
