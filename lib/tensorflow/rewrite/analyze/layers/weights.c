#include "lib/tensorflow/rewrite/analyze/layers/weights.h"

#include <math.h>

#include "lib/tensorflow/rewrite/analyze/flow/shape_queries.h"

enum { LONGEST_DETOUR = 64 };

int qp_weights_slot(const qp_flow *flow, const qp_node *layer)
{
    if (!qp_is_data(flow, layer->inputs[1]))
        return 1;
    return qp_has_trait(layer, QP_CONVOLVES) || qp_is_data(flow, layer->inputs[0]) ? -1 : 0;
}

static uint32_t first_operand(const qp_node *node)
{
    return node->input_count > 1 && !qp_is_operand(node, 0);
}

static bool moves(const qp_node *node)
{
    return qp_role_of(node) == QP_ROLE_KEEPS_RANGE && !qp_has_trait(node, QP_REDUCES | QP_POOLS);
}

typedef struct trail {
    const qp_node *storage;
    bool is_joined, is_computed;
} trail;

static trail follow(const qp_flow *flow, qp_tensor tensor)
{
    trail found = { 0 };
    for (int step = 0; step < LONGEST_DETOUR; step++) {
        const qp_node *node = qp_source_of(flow, tensor).node;
        if (qp_role_of(node) == QP_ROLE_STORAGE)
            found.storage = node;
        if (node->input_count == 0)
            break;
        if (qp_has_trait(node, QP_CONCATENATES))
            found.is_joined = true;
        else if (!moves(node) && qp_role_of(node) != QP_ROLE_QUANTIZER)
            found.is_computed = true;
        bool second = node->op == QP_OP_CONCAT || first_operand(node) ||
                      (qp_has_trait(node, QP_COMMUTES) &&
                       !isnan(qp_constant_number(flow->ctx, node->inputs[0])));
        tensor = node->inputs[second];
    }
    return found;
}

const qp_node *qp_storage_behind(const qp_flow *flow, qp_tensor parameter)
{
    return follow(flow, parameter).storage;
}

const qp_node *qp_quantizer_behind(const qp_flow *flow, qp_tensor parameter)
{
    for (int step = 0; step < LONGEST_DETOUR; step++) {
        const qp_node *node = qp_source_of(flow, parameter).node;
        if (!moves(node))
            return qp_role_of(node) == QP_ROLE_QUANTIZER ? node : NULL;
        parameter = node->inputs[first_operand(node)];
    }
    return NULL;
}

static void describe_source(const qp_flow *flow, qp_tensor tensor, qp_weights *weights)
{
    trail found = follow(flow, tensor);
    weights->source = (found.storage ? found.storage : tensor.node)->name;
    weights->kind = !found.storage || found.is_computed ? "computed"
                    : found.is_joined                   ? "partitioned"
                                                        : qp_info(found.storage)->label;
    if (qp_str_ends(weights->source, QP_STR("/part_0")))
        weights->source = qp_name_scope(weights->source);
}

/* Counted from the end. */
static int channel_axis(const qp_node *layer, int slot)
{
    const qp_weight_axes *axes = &qp_info(layer)->channels;
    if (axes->first)
        return axes->first;
    bool is_transposed = qp_attr_bool(layer, axes->transposes[slot], false);
    return is_transposed == (slot == 1) ? -2 : -1;
}

qp_weights qp_weights_describe(qp_flow *flow, const qp_node *layer, int slot)
{
    qp_weights weights = { .slot = slot, .shape = QP_UNKNOWN_SHAPE };
    if (slot < 0)
        return weights;
    describe_source(flow, layer->inputs[slot], &weights);
    weights.shape = qp_parameter_shape(flow, layer->inputs[slot]);
    if (weights.shape.rank < 2 || qp_shape_count(&weights.shape) <= 0)
        return weights;
    weights.first_axis = weights.shape.rank + channel_axis(layer, slot);
    weights.axis_count = qp_info(layer)->channels.count;
    weights.channels = 1;
    for (int i = 0; i < weights.axis_count; i++)
        weights.channels *= weights.shape.dims[weights.first_axis + i];
    return weights;
}

int qp_axes_after_channels(const qp_node *node, int weights_slot)
{
    qp_str format = qp_attr_string(node, "data_format");
    if (qp_str_starts(format, QP_STR("NC")) && format.size <= 5)
        return (int)format.size - 2;
    return weights_slot == 0;
}
