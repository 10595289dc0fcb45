#include "lib/tensorflow/rewrite/analyze/layers/channel_steps.h"

#include "lib/tensorflow/rewrite/analyze/layers/weights.h"

qp_channels qp_channels_of(qp_flow *flow, qp_tensor tensor)
{
    int rank = qp_parameter_shape(flow, tensor).rank;
    return (qp_channels){ tensor, rank == 0 || rank == 1 };
}

bool qp_channel_step(qp_flow *flow, qp_node *node, qp_step *step, qp_channel_layout *layout)
{
    if (!qp_has_trait(node, QP_ADDS | QP_SUBTRACTS | QP_MULTIPLIES | QP_DIVIDES))
        return false;
    uint32_t slot = qp_has_trait(node, QP_COMMUTES) && !qp_is_data(flow, node->inputs[0]);
    qp_tensor operand = node->inputs[1 - slot];
    qp_kind kind = qp_kind_of(flow, operand);
    if (!qp_is_data(flow, node->inputs[slot]) || (kind != QP_PARAMETER && kind != QP_STATISTIC) ||
        qp_facts_of(flow, node)->is_input)
        return false;
    *layout = qp_channel_layout_of(qp_parameter_shape(flow, operand));
    if (node->op == QP_OP_BIAS_ADD)
        layout->trailing_axes = qp_axes_after_channels(node, 1);
    *step = (qp_step){ node, slot, .operand = qp_channels_of(flow, operand) };
    return layout->size > 0;
}

bool qp_bias_step(qp_flow *flow, qp_node *node, qp_channel_layout channels, qp_step *step)
{
    qp_channel_layout layout;
    return qp_has_trait(node, QP_ADDS | QP_SUBTRACTS) &&
           qp_channel_step(flow, node, step, &layout) &&
           qp_kind_of(flow, step->operand.tensor) == QP_PARAMETER && layout.size == channels.size &&
           (layout.size == 1 || layout.trailing_axes == channels.trailing_axes);
}

bool qp_moving_step(const qp_node *node, qp_channel_layout channels)
{
    return qp_has_trait(node, QP_UNDILATES) ||
           (qp_has_trait(node, QP_RESHAPES) && channels.trailing_axes == 0);
}

qp_channel_layout qp_layer_channels(qp_flow *flow, const qp_node *layer)
{
    int slot = qp_weights_slot(flow, layer);
    return (qp_channel_layout){ qp_weights_describe(flow, layer, slot).channels,
                                qp_axes_after_channels(layer, slot) };
}
