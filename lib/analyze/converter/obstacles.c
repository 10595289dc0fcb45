#include "lib/analyze/converter/obstacles.h"

#include "lib/analyze/layers/weights.h"

enum { CONVERTER_BITS = 8 };

static bool is_three_dimensional(const qp_flow *flow, const qp_match *match)
{
    (void)flow;
    return qp_has_converter_trait(match->layer, QP_STAYS_FLOAT);
}

static bool has_data_for_weights(const qp_flow *flow, const qp_match *match)
{
    (void)flow;
    return match->weights.slot < 0 && qp_has_trait(match->layer, QP_CONVOLVES);
}

static bool has_wide_weights(const qp_flow *flow, const qp_match *match)
{
    int slot = match->weights.slot;
    const qp_node *found = slot < 0 ? NULL : qp_quantizer_behind(flow, match->layer->inputs[slot]);
    return found && !qp_attr_bool(found, "narrow_range", false);
}

static const struct {
    bool (*applies)(const qp_flow *flow, const qp_match *match);
    const char *detail;
} obstacles[] = {
    { is_three_dimensional, "it has no int8 kernel for Conv3D" },
    { has_data_for_weights, "the kernel of a convolution must not depend on an input" },
    { has_wide_weights, "the quantizer that its weights came with lacks narrow_range" },
};

static void check_layers(qp_flow *flow, qp_plan *plan)
{
    for (size_t i = 0; i < QP_LENGTH(obstacles); i++) {
        qp_strs layers = { 0 };
        QP_EACH (match, plan->matches)
            if (obstacles[i].applies(flow, *match))
                qp_push(flow->ctx, &layers, (*match)->name);
        if (layers.count == 0)
            continue;
        qp_str detail = qp_format(flow->ctx, "the int8 converter will leave %s in float: %s",
                                  qp_str_list(flow->ctx, layers).data, obstacles[i].detail);
        qp_warn(flow->ctx, "not_convertible", detail);
        if (plan->obstacle.size == 0)
            plan->obstacle = detail;
    }
}

static bool fits_target(const qp_plan *plan, const qp_quantizer *quantizer)
{
    if (!qp_trains_for_tflite(plan->options))
        return quantizer->bits == CONVERTER_BITS;
    return quantizer->role == QP_ON_WEIGHTS
               ? quantizer->bits <= CONVERTER_BITS
               : quantizer->bits == CONVERTER_BITS || quantizer->bits == 2 * CONVERTER_BITS;
}

static bool has_other_widths(const qp_flow *flow, const qp_plan *plan)
{
    QP_EACH (quantizer, plan->quantizers)
        if (!fits_target(plan, *quantizer))
            return true;
    QP_EACH (node, flow->graph->nodes)
        if (qp_role_of(*node) == QP_ROLE_QUANTIZER &&
            qp_attr_int(*node, "num_bits", CONVERTER_BITS) != CONVERTER_BITS)
            return true;
    return false;
}

void qp_check_converter(qp_flow *flow, qp_plan *plan)
{
    if (plan->options->mode == QP_MODE_WEIGHTS)
        return;
    check_layers(flow, plan);
    bool other_widths = has_other_widths(flow, plan);
    if (other_widths)
        qp_warn(
            flow->ctx, "not_convertible",
            qp_format(flow->ctx, "%s; other widths are for simulation, or for another converter",
                      qp_trains_for_tflite(plan->options)
                          ? "mode=tflite takes weights of up to 8 bits, and activations of 8 or 16"
                          : "the int8 converter takes 8-bit quantizers only"));
    plan->converts = !other_widths && plan->obstacle.size == 0;
}
