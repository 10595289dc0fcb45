#include "lib/report/tflite/warnings.h"

#include "lib/quantize/precisions.h"

static void warn_of_low_accuracy(qp_ctx *ctx, const qp_candidate *result)
{
    const double low = 20, good = 25;
    const qp_options *options = result->recipe.options;
    qp_remedy remedy = {
        QP_STR("Let quantd raise as few tensors as it can to 16 bits, or to float, to reach 25 dB"),
        { { "min_snr", qp_format(ctx, "%g", good) } }
    };
    if (!options->tune)
        remedy.options[1] = (qp_setting){ "tune", QP_STR("true") };
    for (size_t i = 0; result->accuracy.samples && i < result->recipe.ir->outputs.count; i++)
        if (result->accuracy.outputs[i].snr_db < low)
            qp_warn_with_remedy(ctx, "low_accuracy",
                                qp_format(ctx,
                                          "the output \"%.*s\" is far from the float model's: its "
                                          "signal-to-noise ratio is only %.1f dB",
                                          QP_SHOW(result->recipe.ir->outputs.items[i].key),
                                          result->accuracy.outputs[i].snr_db),
                                remedy);
}

static float magnitude_of(const qp_candidate *result, const qp_ir_value *x)
{
    qp_interval range = result->calibration ? result->calibration->ranges[x->id] : x->given_range;
    return qp_is_activation(x) && qp_is_known(range) ? fmaxf(-range.low, range.high) : 0;
}

/* The ratio of a whole output hides that its small values are lost. */
static void warn_of_mixed_sizes(qp_ctx *ctx, const qp_candidate *result, size_t index)
{
    const qp_ir_port *output = &result->recipe.ir->outputs.items[index];
    const qp_ir_value *quantized = result->lowered.ir->outputs.items[index].value;
    const qp_ir_op *join = output->value->producer;
    while (join && join->in_count == 1 && qp_ir_has(join, QP_IR_COPIES))
        join = join->in[0]->producer;
    if (!join || join->code != QP_IR_CONCAT || !qp_ir_is_quantized(quantized))
        return;
    const float fewest_steps = 12;
    for (size_t slot = 0; slot < join->in_count; slot++) {
        float size = magnitude_of(result, join->in[slot]);
        if (size == 0 || size >= fewest_steps * quantized->quantization.scale)
            continue;
        qp_warn_with_remedy(ctx, "mixed_output",
                            qp_format(ctx,
                                      "the output \"%.*s\" joins values of very different sizes: "
                                      "those of \"%.*s\" reach %.3g, "
                                      "and the output is rounded to steps of %.3g",
                                      QP_SHOW(output->key), QP_SHOW(join->in[slot]->name), size,
                                      quantized->quantization.scale),
                            QP_ADVICE("Give the model an output for each part, or name the parts "
                                      "in the option \"outputs\""));
        return;
    }
}

static void add_once(qp_ctx *ctx, qp_strs *names, qp_map *listed, qp_str name)
{
    void **slot = qp_map_slot(ctx, listed, name);
    if (!*slot)
        qp_push(ctx, names, name);
    *slot = names;
}

static void warn_of_missing_kernels(qp_ctx *ctx, const qp_candidate *result)
{
    qp_strs activations = { 0 }, weights = { 0 };
    qp_map listed = { 0 };
    QP_EACH (op, result->recipe.ir->ops) {
        const qp_op_recipe *o = &result->recipe.ops[(*op)->id];
        const qp_ir_op *layer = result->lowered.layers[(*op)->id];
        if (o->bits && o->bits != o->wanted_bits)
            add_once(ctx, &activations, &listed, qp_ir_name(*op));
        if (layer && layer->in[1]->weights->bits != o->wanted_weight_bits)
            add_once(ctx, &weights, &listed, qp_ir_name(*op));
    }
    if (activations.count)
        qp_warn(ctx, "precision_not_supported",
                qp_format(ctx,
                          "TensorFlow Lite has no kernel for these ops in the precision that was "
                          "asked for, so they use the nearest that it has: %s",
                          qp_str_list(ctx, activations).data));
    if (weights.count)
        qp_warn(
            ctx, "precision_not_supported",
            qp_format(ctx,
                      "these layers keep 8-bit weights, because TensorFlow Lite would compute them "
                      "wrongly with 4 bits, or because their trained weights do not fit in 4: %s",
                      qp_str_list(ctx, weights).data));
}

static void warn_of_trained_widths(qp_ctx *ctx, const qp_ir *ir)
{
    qp_strs names = { 0 };
    QP_EACH (op, ir->ops)
        if ((*op)->code == QP_IR_FAKE_QUANT && (*op)->params.fake.bits < 8)
            qp_push(ctx, &names, qp_ir_name(*op));
    if (names.count)
        qp_warn(ctx, "precision_not_supported",
                qp_format(ctx,
                          "TensorFlow Lite has no activations under 8 bits, so the file rounds "
                          "more finely than these quantizers did in training: %s",
                          qp_str_list(ctx, names).data));
}

static void warn_of_ports(qp_ctx *ctx, const qp_candidate *result)
{
    const qp_ir *quantized = result->lowered.ir;
    qp_strs int16 = { 0 }, all_zero = { 0 };
    for (size_t i = 0; i < quantized->inputs.count + quantized->outputs.count; i++) {
        const qp_ir_port *port = i < quantized->inputs.count
                                     ? &quantized->inputs.items[i]
                                     : &quantized->outputs.items[i - quantized->inputs.count];
        if (qp_ir_is_quantized(port->value) && port->value->dtype == QP_INT16)
            qp_push(ctx, &int16, port->key);
    }
    if (int16.count && result->recipe.options->activation_bits == 8)
        qp_warn(ctx, "wide_ends",
                qp_format(ctx,
                          "these inputs and outputs are int16, not int8, because the ops next to "
                          "them have a higher precision: %s",
                          qp_str_list(ctx, int16).data));
    QP_EACH (input, result->recipe.ir->inputs)
        if (result->calibration && qp_ir_is_real(input->value) && input->value->readers &&
            magnitude_of(result, input->value) == 0)
            qp_push(ctx, &all_zero, input->key);
    if (all_zero.count)
        qp_warn(ctx, "dead_tensors",
                qp_format(ctx,
                          "the samples of %s are all zero, so the file's range for them is nearly "
                          "empty, and it will read every value as almost zero",
                          qp_str_list(ctx, all_zero).data));
}

void qp_warn_of_tflite(const qp_candidate *result)
{
    const qp_ir *ir = result->recipe.ir;
    warn_of_low_accuracy(ir->ctx, result);
    for (size_t i = 0; i < ir->outputs.count; i++)
        warn_of_mixed_sizes(ir->ctx, result, i);
    warn_of_missing_kernels(ir->ctx, result);
    warn_of_trained_widths(ir->ctx, ir);
    warn_of_ports(ir->ctx, result);
}
