#include "lib/tune/fit_layers.h"

#include "lib/tflite/quantize/weights.h"
#include "lib/tune/methods/bias.h"
#include "lib/tune/methods/feedback.h"
#include "lib/tune/methods/refit.h"

/* At 8 bits, rounding a deep layer with more care gains little, and costs the cube of its depth. */
static bool is_worth_rounding_anew(const qp_ir_op *layer, const qp_ir_op *quantized)
{
    const size_t largest_work = 200000000;
    qp_ir_layer l = qp_ir_layer_of(layer);
    return layer->in[1]->readers == 1 && l.depth > 1 &&
           (quantized->in[1]->weights->bits < 8 ||
            l.depth * l.depth * (l.depth / 3 + l.outputs) <= largest_work) &&
           l.depth * l.groups <= (size_t)64 * QP_MOST_COVARIED;
}

static qp_ir_value *round_anew(qp_ir *file, const qp_patches *patches, const qp_ir_op *layer,
                               qp_ir_value *old)
{
    qp_ir_value fitted = *layer->in[1];
    fitted.data =
        memcpy(qp_alloc_raw(file->ctx, qp_ir_size(&fitted)), fitted.data, qp_ir_size(&fitted));
    if (patches->layer.depth <= QP_MOST_COVARIED)
        qp_refit_weights(patches, fitted.data);
    qp_ir_weights *rounded =
        qp_scale_weights(file, &fitted, old->weights->bits, old->weights->per_channel);
    qp_round_with_feedback(patches, fitted.data, rounded);
    qp_release(file->ctx, fitted.data, qp_ir_size(&fitted));

    /* The result's scale has room for weights' scales up to twice those that it was chosen with. */
    size_t channels = qp_ir_channels(old);
    bool fits = file->simd->extremes(rounded->scales, channels).high <=
                2 * file->simd->extremes(old->weights->scales, channels).high;
    qp_release(file->ctx, fits ? old->weights->codes : rounded->codes, old->count);
    return fits ? qp_weights_value(file, layer->in[1], rounded) : old;
}

static void fit_layer(const qp_batch *floats, const qp_ir_op *layer, qp_batch *codes, qp_ir *file,
                      qp_ir_op *quantized)
{
    bool rounds_anew = is_worth_rounding_anew(layer, quantized);
    qp_patches patches = qp_gather_patches(floats, layer, codes, quantized, !rounds_anew);
    qp_ir_value *old = quantized->in[1],
                *weights = rounds_anew ? round_anew(file, &patches, layer, old) : old;
    float *bias = qp_new_array(file->ctx, float, qp_ir_channels(layer->out));
    qp_correct_bias(&patches, layer, weights->weights, bias);
    qp_patches_release(&patches);

    qp_layer_constants fitted = qp_fit_bias(file, quantized->in[0], weights, bias);
    quantized->in[1] = fitted.weights;
    quantized->in[2] = fitted.bias;
    qp_program_refresh(codes->program, quantized, fitted.weights != old);
}

static size_t choose_runs(const qp_program *floats, const qp_program *file)
{
    const uint64_t budget = 60000000000, memory = 128 << 20, little_memory = 8 << 20,
                   usual_runs = 128;
    uint64_t size = floats->buffers.size + file->buffers.size;
    uint64_t most = little_memory / size > usual_runs ? little_memory / size : usual_runs;
    most = memory / size < most ? memory / size : most;
    size_t runs = qp_runs_within(floats->samples, floats->work, budget, 4);
    return runs < most ? runs : most > 2 ? (size_t)most : qp_runs_within(floats->samples, 0, 0, 2);
}

void qp_fit_layers(qp_program *floats, const qp_lowered *lowered, double share)
{
    const qp_ir *ir = floats->ir;
    qp_program *file = qp_program_new(lowered->file, floats->samples);
    size_t runs = choose_runs(floats, file);
    qp_batch reals = qp_batch_new(floats, runs), codes = qp_batch_new(file, runs);
    double start = ir->ctx->fraction;
    QP_EACH (each, ir->ops) {
        const qp_ir_op *layer = *each;
        qp_ir_op *quantized = lowered->layers[layer->id];
        if (!quantized || layer->in[1]->trained_bits)
            continue;
        qp_batch_advance(&reals, layer->id);
        qp_batch_advance(&codes, quantized->id);
        fit_layer(&reals, layer, &codes, lowered->file, quantized);
        qp_set_progress(ir->ctx, "tuning",
                        start + (1 - start) * share * layer->id / (double)ir->ops.count);
    }
    qp_batch_release(&reals);
    qp_batch_release(&codes);
    qp_program_release(file);
    qp_ir_prune(lowered->file);
}
