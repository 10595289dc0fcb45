#include "lib/tensorflow/rewrite/analyze/converter/obstacles.h"

#include "lib/tensorflow/rewrite/analyze/converter/kernel_limits.h"
#include "lib/tensorflow/rewrite/analyze/converter/open_sizes.h"
#include "lib/tensorflow/rewrite/analyze/flow/shape_queries.h"
#include "lib/tensorflow/rewrite/analyze/layers/fake_quant.h"
#include "lib/tensorflow/rewrite/analyze/layers/weights.h"

/* The converter turns a BroadcastTo of at most four axes into a product, which does rescale. */
enum { CONVERTER_BITS = 8, MOST_MULTIPLIED_AXES = 4 };

const qp_node *qp_unfit_weight_quantizer(const qp_flow *flow, const qp_node *layer)
{
    int slot = qp_weights_slot(flow, layer);
    const qp_node *quantizer = slot < 0 ? NULL : qp_quantizer_behind(flow, layer->inputs[slot]);
    if (!quantizer)
        return NULL;
    qp_bounds bounds = qp_has_trait(quantizer, QP_FAKE_QUANTIZES)
                           ? qp_fake_quant_bounds(flow->ctx, quantizer)
                           : (qp_bounds){ 0 };
    /* A range that is still a variable is taken to be symmetric if it is narrow. */
    if (bounds.count == 0)
        return qp_attr_bool(quantizer, "narrow_range", false) ? NULL : quantizer;
    bool fits = qp_fake_quant_is_symmetric(quantizer, &bounds) &&
                (bounds.count == 1 || qp_has_converter_trait(layer, QP_PER_CHANNEL));
    return fits ? NULL : quantizer;
}

static bool stays_float(qp_flow *flow, qp_node *node)
{
    (void)flow;
    return qp_has_converter_trait(node, QP_STAYS_FLOAT);
}

static bool has_data_for_kernel(qp_flow *flow, qp_node *node)
{
    return qp_has_trait(node, QP_CONVOLVES) && qp_weights_slot(flow, node) < 0;
}

static bool has_unfit_weights(qp_flow *flow, qp_node *node)
{
    return qp_role_of(node) == QP_ROLE_LAYER && qp_unfit_weight_quantizer(flow, node);
}

static bool cannot_rescale(qp_flow *flow, qp_node *node)
{
    return qp_has_converter_trait(node, QP_NEVER_RESCALES) && qp_node_type(node) == QP_FLOAT32 &&
           qp_is_data(flow, node->inputs[0]) &&
           (!qp_has_converter_trait(node, QP_BECOMES_PRODUCT) ||
            qp_data_shape(flow, qp_output(node)).rank > MOST_MULTIPLIED_AXES);
}

static const struct obstacle {
    bool (*applies)(qp_flow *flow, qp_node *node);
    bool also_in_tflite_mode;
    const char *outcome, *cause;
    qp_remedy remedy;
} obstacles[] = {
    { stays_float,
      true,
      "will leave in float",
      "it has no int8 kernel for that op",
      { .text = QP_STR_INIT("Replace the op, or accept a model that runs it in float") } },
    { has_data_for_kernel,
      true,
      "will leave in float",
      "the kernel of a convolution must not depend on an input",
      { .text = QP_STR_INIT("Write the convolution as a matrix product") } },
    { has_unfit_weights,
      false,
      "will make a broken layer of",
      "the quantizer that its weights came with is not known to be symmetric, or has a range for "
      "each channel where the kernel takes only one",
      { QP_STR_INIT("Have mode=convert quantize those weights again, symmetrically"),
        { { "symmetric", QP_STR_INIT("true") } } } },
    { cannot_rescale,
      false,
      "may give wrong values for",
      "its int8 kernel copies values without rescaling them",
      { .text = QP_STR_INIT("Reshape its operand to four axes, or use mode=tflite") } },
};

static void check_path(qp_flow *flow, qp_plan *plan)
{
    qp_ctx *ctx = flow->ctx;
    bool *is_skipped = qp_new_array(ctx, bool, flow->graph->nodes.count);
    QP_EACH (skip, plan->skipped)
        if (skip->node)
            is_skipped[skip->node->id] = true;
    qp_strs found[QP_LENGTH(obstacles)] = { 0 };
    QP_EACH (node, flow->index->order) {
        const qp_facts *facts = qp_facts_of(flow, *node);
        if (!facts->on_path || facts->is_input || is_skipped[(*node)->id])
            continue;
        for (size_t i = 0; i < QP_LENGTH(obstacles); i++)
            if ((obstacles[i].also_in_tflite_mode || !qp_trains_for_tflite(plan->options)) &&
                obstacles[i].applies(flow, *node))
                qp_push(ctx, &found[i], (*node)->name);
    }
    for (size_t i = 0; i < QP_LENGTH(obstacles); i++) {
        if (found[i].count == 0)
            continue;
        /* The remedies' options have their effect only in the frozen modes. */
        qp_remedy remedy = qp_mode_is_frozen(plan->options->mode)
                               ? obstacles[i].remedy
                               : (qp_remedy){ .text = obstacles[i].remedy.text };
        qp_plan_add_obstacle(ctx, plan,
                             qp_format(ctx, "the int8 converter %s %s: %s", obstacles[i].outcome,
                                       qp_str_list(ctx, found[i]).data, obstacles[i].cause),
                             remedy);
    }
}

/* Dropout is a skip of its own. This finds other noise, as of a layer that augments images. */
static void check_noise(qp_flow *flow, qp_plan *plan)
{
    qp_ctx *ctx = flow->ctx;
    qp_strs noisy = { 0 };
    QP_EACH (node, flow->index->order) {
        const qp_facts *facts = qp_facts_of(flow, *node);
        if (facts->on_path && !facts->is_input &&
            QP_ANY(input, qp_inputs(*node), qp_kind_of(flow, *input) == QP_NOISE))
            qp_push(ctx, &noisy, (*node)->name);
    }
    if (noisy.count)
        qp_plan_add_obstacle(
            ctx, plan,
            qp_format(ctx, "random numbers have no int8 kernel, and these ops read some: %s",
                      qp_str_list(ctx, noisy).data),
            (qp_remedy){ .text = QP_STR("Export the model without its random layers") });
}

static void check_indices(qp_ctx *ctx, qp_plan *plan)
{
    QP_EACH (input, plan->inputs)
        if (input->holds_indices)
            qp_plan_add_obstacle(
                ctx, plan,
                qp_format(ctx,
                          "the input \"%.*s\" holds indices as floats, and the int8 converter "
                          "would round them to 256 levels",
                          QP_SHOW(input->name)),
                (qp_remedy){
                    .text = QP_STR(
                        "Give the input the type int32, or name its Cast in the option inputs") });
}

static bool fits_target(const qp_plan *plan, const qp_quantizer *quantizer)
{
    if (!qp_trains_for_tflite(plan->options))
        return quantizer->bits == CONVERTER_BITS;
    return quantizer->role == QP_ON_WEIGHTS
               ? quantizer->bits <= CONVERTER_BITS
               : quantizer->bits == CONVERTER_BITS || quantizer->bits == 2 * CONVERTER_BITS;
}

/* `strict` takes other widths, since they leave no op without a quantizer. */
static void check_widths(const qp_flow *flow, qp_plan *plan)
{
    bool is_planned = QP_ANY(quantizer, plan->quantizers, !fits_target(plan, *quantizer));
    bool is_existing = QP_ANY(node, flow->graph->nodes,
                              qp_role_of(*node) == QP_ROLE_QUANTIZER &&
                                  qp_attr_int(*node, "num_bits", CONVERTER_BITS) != CONVERTER_BITS);
    if (!is_planned && !is_existing)
        return;
    qp_remedy remedy = { QP_STR("Quantize with 8 bits"),
                         { { "weight_bits", QP_STR("8") },
                           { "activation_bits", QP_STR("8") },
                           { plan->options->precision.size ? "precision" : NULL, QP_STR("") } } };
    if (is_existing)
        remedy = (qp_remedy){ .text = QP_STR("Make the file with mode=tflite") };
    qp_warn_with_remedy(
        flow->ctx, "not_convertible",
        qp_trains_for_tflite(plan->options)
            ? QP_STR("mode=tflite takes weights of up to 8 bits, and activations of 8 or 16")
            : QP_STR("the int8 converter takes 8-bit quantizers only; mode=tflite also "
                     "writes 4-bit weights and 16-bit activations"),
        remedy);
    plan->converts = false;
}

void qp_check_converter(qp_flow *flow, qp_plan *plan)
{
    if (plan->options->mode == QP_MODE_WEIGHTS)
        return;
    plan->converts = true;
    check_path(flow, plan);
    if (plan->options->mode != QP_MODE_TRAINING)
        check_noise(flow, plan);
    if (!qp_trains_for_tflite(plan->options)) {
        check_indices(flow->ctx, plan);
        qp_check_open_sizes(flow, plan);
    }
    check_widths(flow, plan);
}
