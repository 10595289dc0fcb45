#include "lib/tensorflow/recognize/pattern.h"

/* A bit for each capture that is set. Clearing one is all that backing out takes. */
typedef uint32_t capture_set;

static bool has_op(const qp_pattern *pattern, const qp_node *node)
{
    for (int i = 0; i < QP_PATTERN_WIDTH && pattern->ops[i]; i++)
        if (pattern->ops[i] == node->op)
            return true;
    return !pattern->ops[0];
}

/* NOLINTBEGIN(misc-no-recursion): over the pattern, never over the graph. */
static bool match(qp_matcher *m, const qp_pattern *pattern, qp_tensor tensor, capture_set *set);

static bool match_inputs(qp_matcher *m, const qp_pattern *pattern, const qp_node *node,
                         bool swapped, capture_set *set)
{
    capture_set trial = *set;
    for (uint32_t i = 0; i < QP_LENGTH(pattern->in); i++) {
        uint32_t slot = swapped && i < 2 ? 1 - i : i;
        if (!pattern->in[i])
            continue;
        if (slot >= node->input_count)
            return false;
        qp_tensor input =
            m->skips_identities ? qp_skip_identities(node->inputs[slot]) : node->inputs[slot];
        if (!match(m, pattern->in[i], m->look_through ? m->look_through(m, input) : input, &trial))
            return false;
    }
    *set = trial;
    return true;
}

static bool match_choices(qp_matcher *m, const qp_pattern *pattern, qp_tensor tensor,
                          capture_set *set)
{
    for (int i = 0; i < QP_PATTERN_WIDTH && pattern->one_of[i]; i++)
        if (match(m, pattern->one_of[i], tensor, set))
            return true;
    return !pattern->one_of[0];
}

static bool match(qp_matcher *m, const qp_pattern *pattern, qp_tensor tensor, capture_set *set)
{
    const qp_node *node = tensor.node;
    capture_set trial = *set, own = (capture_set)1 << pattern->capture;
    if (!has_op(pattern, node) || (pattern->traits && !qp_has_trait(node, pattern->traits)) ||
        (pattern->where && !pattern->where(m, tensor)) ||
        !match_choices(m, pattern, tensor, &trial))
        return false;
    if (!match_inputs(m, pattern, node, false, &trial) &&
        !(pattern->unordered && match_inputs(m, pattern, node, true, &trial)))
        return false;
    if (pattern->capture && (trial & own) &&
        !qp_tensor_equal(m->captured[pattern->capture], tensor))
        return false;
    m->captured[pattern->capture] = tensor;
    *set = trial | own;
    return true;
}
/* NOLINTEND(misc-no-recursion) */

bool qp_pattern_match(qp_matcher *matcher, const qp_pattern *pattern, qp_tensor tensor)
{
    capture_set set = 0;
    if (!match(matcher, pattern, tensor, &set))
        return false;
    for (int i = 0; i < QP_CAPTURE_COUNT; i++)
        if (!(set >> i & 1))
            matcher->captured[i] = (qp_tensor){ 0 };
    return true;
}
