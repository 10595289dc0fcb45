#include "lib/tune/fit_layers.h"

#include "lib/tflite/quantize/weights.h"
#include "lib/tune/methods/bias.h"
#include "lib/tune/methods/feedback.h"
#include "lib/tune/methods/refit.h"

typedef struct fitter {
    qp_ir *file;
    qp_lockstep reals, codes;
    bool *is_rounded; /* by the id of float weights, which several layers may share */
} fitter;

/* At 8 bits, rounding a deep layer with more care gains little, and costs the cube of its depth. */
static bool is_worth_rounding_anew(const qp_ir_op *layer, const qp_ir_op *quantized)
{
    const size_t largest_work = 200000000, most_rows = (size_t)64 * QP_MOST_COVARIED;
    qp_ir_layer l = qp_ir_layer_of(layer);
    return l.depth > 1 && l.depth * l.groups <= most_rows &&
           (quantized->in[1]->weights->bits < 8 ||
            l.depth * l.depth * (l.depth / 3 + l.outputs) <= largest_work);
}

/* With fewer than four pixels for each weight, a refit would learn the samples by heart. */
static bool is_worth_refitting(const qp_patches *patches, const qp_ir_op *layer)
{
    return layer->in[1]->readers == 1 && patches->layer.depth <= QP_MOST_COVARIED &&
           patches->count >= 4 * patches->layer.depth;
}

/* Changes the file's weights in place, for all the layers that share them. */
static void round_anew(qp_ir *file, const qp_patches *patches, const qp_ir_op *layer,
                       qp_ir_value *weights)
{
    const qp_ir_weights *old = weights->weights;
    qp_ir_value fitted = *layer->in[1];
    fitted.data =
        memcpy(qp_alloc_raw(file->ctx, qp_ir_size(&fitted)), fitted.data, qp_ir_size(&fitted));
    if (is_worth_refitting(patches, layer))
        qp_refit_weights(patches, fitted.data);
    qp_ir_weights *rounded = qp_scale_weights(file, &fitted, old->bits, old->per_channel);
    qp_round_with_feedback(patches, fitted.data, rounded);
    qp_release(file->ctx, fitted.data, qp_ir_size(&fitted));

    /* The result's scale has room for weights' scales up to twice those that it was chosen with. */
    size_t channels = qp_ir_channels(weights);
    bool fits = file->simd->extremes(rounded->scales, channels).high <=
                2 * file->simd->extremes(old->scales, channels).high;
    qp_release(file->ctx, fits ? old->codes : rounded->codes, weights->count);
    weights->weights = fits ? rounded : old;
}

static void fit_layer(fitter *f, const qp_ir_op *layer, qp_ir_op *quantized)
{
    bool rounds_anew = !f->is_rounded[layer->in[1]->id] && is_worth_rounding_anew(layer, quantized);
    f->is_rounded[layer->in[1]->id] = true;
    qp_patches patches = qp_gather_patches(&f->reals, layer, &f->codes, quantized, !rounds_anew);
    qp_ir_value *weights = quantized->in[1];
    if (rounds_anew) {
        round_anew(f->file, &patches, layer, weights);
        qp_program_repack(f->codes.program, quantized);
    }
    float *bias = qp_new_array(f->file->ctx, float, qp_ir_channels(layer->out));
    qp_correct_bias(&patches, layer, weights->weights, bias);
    qp_patches_release(&patches);

    qp_layer_constants fitted = qp_fit_bias(f->file, quantized->in[0], weights, bias);
    quantized->in[1] = fitted.weights;
    quantized->in[2] = fitted.bias;
    qp_program_refresh(f->codes.program, quantized, fitted.weights != weights);
}

static size_t choose_runs(const qp_program *floats, const qp_program *file)
{
    /* Budgets are in multiply-adds. */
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
    fitter f = { lowered->file, qp_lockstep_new(floats, runs), qp_lockstep_new(file, runs),
                 qp_new_array(ir->ctx, bool, ir->values.count) };
    double start = ir->ctx->fraction;
    QP_EACH (each, ir->ops) {
        const qp_ir_op *layer = *each;
        qp_ir_op *quantized = lowered->layers[layer->id];
        if (!quantized || layer->in[1]->trained_bits)
            continue;
        qp_lockstep_advance(&f.reals, layer->id);
        qp_lockstep_advance(&f.codes, quantized->id);
        fit_layer(&f, layer, quantized);
        qp_set_progress(ir->ctx, "tuning",
                        start + (1 - start) * share * layer->id / (double)ir->ops.count);
    }
    qp_lockstep_release(&f.reals);
    qp_lockstep_release(&f.codes);
    qp_program_release(file);
    qp_ir_prune(lowered->file);
}
