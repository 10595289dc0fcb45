#include "lib/tensorflow/rewrite/analyze/converter/barriers.h"

enum { LONGEST_CHAIN = 6 };

void qp_keep_in_float(qp_flow *flow, qp_plan *plan, qp_edge edge)
{
    if (plan->options->mode == QP_MODE_CONVERT && !qp_is_kept_in_float(edge.reader))
        qp_push(flow->ctx, &plan->barriers, (qp_barrier){ edge, .keeps_float = true });
}

bool qp_is_float_barrier(const qp_node *node)
{
    return node->op == QP_OP_LEAKY_RELU && qp_attr_float(node, "alpha", 0) == QP_BARRIER_SLOPE;
}

bool qp_is_kept_in_float(const qp_node *node)
{
    return QP_ANY(input, qp_inputs(node), qp_is_float_barrier(input->node));
}

void qp_guard_repeated_operand(qp_flow *flow, qp_plan *plan, qp_node *node)
{
    qp_mode mode = plan->options->mode;
    if ((mode != QP_MODE_CONVERT && mode != QP_MODE_EVAL) || qp_trains_for_tflite(plan->options) ||
        !qp_has_trait(node, QP_ELEMENTWISE) || node->input_count != 2)
        return;
    qp_tensor x = qp_source_of(flow, node->inputs[0]);
    if (!qp_tensor_equal(x, qp_source_of(flow, node->inputs[1])))
        return;
    /* The converter moves a reshape past a bias or an activation too, so look behind those. */
    for (int step = 0; step < LONGEST_CHAIN && !qp_has_trait(x.node, QP_RESHAPES); step++) {
        if (!qp_has_trait(x.node, QP_ELEMENTWISE | QP_FAKE_QUANTIZES) &&
            qp_role_of(x.node) != QP_ROLE_BATCH_NORM)
            return;
        bool second = x.node->input_count > 1 && !qp_is_data(flow, x.node->inputs[0]);
        x = qp_source_of(flow, x.node->inputs[second]);
    }
    if (qp_has_trait(x.node, QP_RESHAPES))
        qp_push(flow->ctx, &plan->barriers, (qp_barrier){ { node, 1 }, .keeps_float = false });
}

bool qp_feeds_two_joins(const qp_flow *flow, const qp_node *node)
{
    if (qp_has_trait(node, QP_RESHAPES | QP_PERMUTES | QP_ROUTES))
        return false;
    const qp_node *join = NULL;
    for (const qp_use *use = qp_facts_of(flow, node)->uses; use; use = use->next) {
        const qp_node *reader = use->edge.reader;
        if (!reader || qp_role_of(reader) != QP_ROLE_JOIN)
            continue;
        if (join && join != reader)
            return true;
        join = reader;
    }
    return false;
}
