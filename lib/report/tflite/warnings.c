#include "lib/report/tflite/warnings.h"

/* A remedy that raises precisions makes the file larger, so the limits are lifted, in place of any
 * options after its first. */
static qp_remedy without_limits(qp_ctx *ctx, const qp_options *options, qp_remedy remedy)
{
    qp_setting *first = remedy.options + 1, *next = first;
    if (options->max_flash != QP_NEVER)
        *next++ = (qp_setting){ "max_flash", QP_STR("none") };
    if (options->max_ram != QP_NEVER)
        *next++ = (qp_setting){ "max_ram", QP_STR("none") };
    if (next > first)
        remedy.text = qp_concat(ctx, remedy.text, QP_STR(", in a file that may be larger"));
    return remedy;
}

static void warn_of_low_accuracy(qp_ctx *ctx, const qp_candidate *result)
{
    const double low = 20, good = 25, low_r2 = 0.9;
    const qp_options *options = result->recipe.options;
    qp_remedy remedy = {
        QP_STR("Let quantd raise as few tensors as it can to 16 bits, or to float, to reach 25 dB"),
        { { "min_snr", qp_format(ctx, "%g", good) } }
    };
    qp_remedy to_floor = { QP_STR(
                               "Let quantd raise as few tensors as it can to 16 bits, or to float"),
                           { { "min_r2", qp_format(ctx, "%g", low_r2) } } };
    if (!options->tune)
        remedy.options[1] = (qp_setting){ "tune", QP_STR("true") };
    for (size_t i = 0; result->accuracy.outputs && i < result->recipe.ir->outputs.count; i++) {
        const qp_ir_port *output = &result->recipe.ir->outputs.items[i];
        double snr_db = result->accuracy.outputs[i].snr_db, r2 = result->accuracy.simulated[i].r2;
        if (r2 < low_r2)
            qp_warn_with_remedy(ctx, "low_accuracy",
                                qp_format(ctx,
                                          "the output \"%.*s\" may have lost its task: it has %s "
                                          "of only %.3f",
                                          QP_SHOW(output->key), qp_figure_name(output), r2),
                                without_limits(ctx, options, to_floor));
        else if (snr_db < low)
            qp_warn_with_remedy(ctx, "low_accuracy",
                                qp_format(ctx,
                                          "the output \"%.*s\" is far from the float model's: its "
                                          "signal-to-noise ratio is only %.1f dB",
                                          QP_SHOW(output->key), snr_db),
                                without_limits(ctx, options, remedy));
    }
}

static float magnitude_of(const qp_candidate *result, const qp_ir_value *x)
{
    qp_interval range = result->calibration ? result->calibration->ranges[x->id] : x->given_range;
    return qp_is_activation(x) && qp_is_known(range) ? fmaxf(-range.low, range.high) : 0;
}

static void warn_of_few_samples(qp_ctx *ctx, const qp_candidate *result)
{
    if (result->accuracy.outputs && !result->reference->split.held_out)
        qp_warn_with_remedy(ctx, "nothing_held_out",
                            QP_STR("there are too few samples to spare any, so the error was "
                                   "measured on those that the file was made from, and new inputs "
                                   "may come out much worse"),
                            QP_ADVICE("Send a hundred samples or more"));
}

static void warn_of_raising(qp_ctx *ctx, const qp_candidate *result)
{
    if (!result->under_floor.exists)
        return;
    size_t index = result->under_floor.output, wide = 0, floats = 0;
    const qp_ir_port *output = &result->recipe.ir->outputs.items[index];
    QP_EACH (op, result->recipe.ir->ops) {
        const qp_op_recipe *o = &result->recipe.ops[(*op)->id];
        wide += o->cause == QP_BY_PRECISION && o->bits == 16;
        floats += o->cause == QP_BY_PRECISION && o->bits == 0;
    }
    qp_warn_with_remedy(
        ctx, "raised",
        qp_format(ctx,
                  "the output \"%.*s\" had %s of only %.3f, which is under min_r2. With %zu of "
                  "the model's ops in int16 and %zu in float, it has %.3f",
                  QP_SHOW(output->key), qp_figure_name(output), result->under_floor.r2, wide,
                  floats, result->accuracy.simulated[index].r2),
        QP_ADVICE("Check that the device runs these types. The report's \"precision\" names the "
                  "ops, and min_r2=off gives the file as it was"));
}

static void warn_of_missing_kernels(qp_ctx *ctx, const qp_candidate *result)
{
    qp_strs activations = { 0 }, weights = { 0 };
    qp_map listed = { 0 };
    QP_EACH (op, result->recipe.ir->ops) {
        const qp_op_recipe *o = &result->recipe.ops[(*op)->id];
        const qp_ir_op *layer = result->lowered.layers[(*op)->id];
        if (o->bits && o->bits != o->wanted_bits)
            qp_add_once(ctx, &activations, &listed, qp_ir_name(*op));
        if (layer && layer->in[1]->weights->bits != o->wanted_weight_bits)
            qp_add_once(ctx, &weights, &listed, qp_ir_name(*op));
    }
    qp_warn_of(ctx, "precision_not_supported",
               "the device has no kernel for these ops in the precision that was "
               "asked for, so they use the nearest that it has",
               activations, (qp_remedy){ 0 });
    qp_warn_of(ctx, "precision_not_supported",
               "these layers keep 8-bit weights, because the device refuses them or computes them "
               "wrongly with 4 bits, or because their trained weights do not fit in 4",
               weights, (qp_remedy){ 0 });
}

static void warn_of_trained_widths(qp_ctx *ctx, const qp_ir *ir)
{
    qp_strs names = { 0 };
    QP_EACH (op, ir->ops)
        if ((*op)->code == QP_IR_FAKE_QUANT && (*op)->params.fake.bits < 8)
            qp_push(ctx, &names, qp_ir_name(*op));
    qp_warn_of(ctx, "precision_not_supported",
               "TensorFlow Lite has no activations under 8 bits, so the file rounds "
               "more finely than these quantizers did in training",
               names, (qp_remedy){ 0 });
}

static void warn_of_ports(qp_ctx *ctx, const qp_candidate *result)
{
    const qp_ir *quantized = result->lowered.file;
    const qp_options *options = result->recipe.options;
    qp_strs wide = { 0 }, all_zero = { 0 };
    for (size_t i = 0; i < quantized->inputs.count + quantized->outputs.count; i++) {
        const qp_ir_port *port = i < quantized->inputs.count
                                     ? &quantized->inputs.items[i]
                                     : &quantized->outputs.items[i - quantized->inputs.count];
        bool is_int16 = qp_ir_is_quantized(port->value) && port->value->dtype == QP_INT16;
        if ((is_int16 && options->activation_bits == 8) ||
            (qp_ir_is_real(port->value) && options->io == QP_IO_INTEGER))
            qp_push(
                ctx, &wide,
                qp_format(ctx, "%.*s (%s)", QP_SHOW(port->key), qp_dtype_name(port->value->dtype)));
    }
    qp_warn_of(ctx, "wide_ends",
               "these inputs and outputs have a wider type than usual, because the ops "
               "next to them have a higher precision",
               wide, (qp_remedy){ 0 });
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
    warn_of_raising(ir->ctx, result);
    warn_of_few_samples(ir->ctx, result);
    warn_of_missing_kernels(ir->ctx, result);
    warn_of_trained_widths(ir->ctx, ir);
    warn_of_ports(ir->ctx, result);
}
