#include "lib/tune/fit_layers.h"

#include "lib/lower/lower.h"
#include "lib/quantize/weights.h"
#include "lib/tune/methods/bias.h"
#include "lib/tune/methods/feedback.h"
#include "lib/tune/methods/refit.h"

#include <sys/param.h>

typedef struct fitter {
    qp_recipe *recipe;
    qp_lowered lowered;        /* to run the recipe as far as it is fitted */
    qp_lockstep floats, codes; /* the samples in the float model, and in the quantized one */
    bool *is_visited;          /* by the id of float weights, which several layers may share */
    bool refits;
} fitter;

/* At 8 bits, rounding a deep layer with more care gains little, and costs the cube of its depth. */
static bool is_worth_rounding_anew(const qp_ir_op *layer, const qp_ir_weights *weights)
{
    const size_t most_multiply_adds = 200000000, most_rows = (size_t)64 * QP_MOST_COVARIANCE_ROWS;
    qp_ir_layer l = qp_ir_layer_of(layer);
    return l.depth > 1 && l.depth * l.groups <= most_rows &&
           (weights->bits < 8 ||
            l.depth * l.depth * (l.depth / 3 + l.outputs) <= most_multiply_adds);
}

/* With fewer than four pixels for each weight, a refit would learn the samples by heart. */
static bool is_worth_refitting(const qp_patches *patches, const qp_ir_op *layer)
{
    return layer->in[1]->readers == 1 && patches->layer.depth <= QP_MOST_COVARIANCE_ROWS &&
           patches->pixels >= 4 * patches->layer.depth;
}

/* Replaces the codes and scales of the quantized `weights`, for all the layers that share them. */
static void round_anew(const fitter *f, const qp_patches *patches, const qp_ir_op *layer,
                       qp_ir_weights *weights)
{
    const qp_ir *ir = patches->ir;
    qp_ir_value fitted = *layer->in[1];
    fitted.data = qp_duplicate(ir->ctx, fitted.data, qp_ir_size(&fitted));
    if (f->refits && is_worth_refitting(patches, layer))
        qp_refit_weights(patches, fitted.data);
    qp_ir_weights *rounded = qp_scale_weights(ir, &fitted, weights->bits, weights->per_channel);
    rounded->codes = qp_alloc_raw(ir->ctx, fitted.count);
    qp_round_with_feedback(patches, fitted.data, rounded);
    qp_release(ir->ctx, fitted.data, qp_ir_size(&fitted));

    /* The scale of the layer's result was chosen for the old weights. If the new scales are more
     * than twice the old ones, its kernel may overflow, so the old weights stay. */
    size_t channels = qp_ir_channels(&fitted);
    bool fits = ir->simd->extremes(rounded->scales, channels).high <=
                2 * ir->simd->extremes(weights->scales, channels).high;
    qp_release(ir->ctx, fits ? weights->codes : rounded->codes, fitted.count);
    if (fits)
        *weights = *rounded;
}

static void fit_layer(fitter *f, const qp_ir_op *layer, const qp_ir_op *quantized)
{
    const qp_ir *ir = f->recipe->ir;
    qp_ir_weights *weights = f->recipe->ops[layer->id].weights;
    bool rounds_anew = !f->is_visited[layer->in[1]->id] && is_worth_rounding_anew(layer, weights);
    f->is_visited[layer->in[1]->id] = true;
    qp_patches patches = qp_gather_patches(&f->floats, layer, &f->codes, quantized, !rounds_anew);
    if (rounds_anew)
        round_anew(f, &patches, layer, weights);
    float *bias = qp_new_array(ir->ctx, float, qp_ir_channels(layer->out));
    qp_correct_bias(&patches, layer, weights, bias);
    qp_patches_release(&patches);
    qp_recipe_set_bias(f->recipe, layer, bias);
    qp_lower_constants(&f->lowered, f->recipe, layer);
}

/* Both models hold their activations for all these runs at once. A small model gets as many runs as
 * fit in little memory, a larger one the usual number, and the largest two, or one if two would not
 * fit. The result depends on this number, so it comes from the limit and not from what is free. */
static size_t choose_runs(const qp_program *floats, const qp_program *codes)
{
    const uint64_t most_multiply_adds = 60000000000, few_bytes = 8 << 20, usual_runs = 128;
    uint64_t limit = qp_memory_limit(floats->ir->ctx), most_bytes = MIN(128 << 20, limit / 4);
    uint64_t size = floats->buffers.size + codes->buffers.size;
    uint64_t most = few_bytes / size > usual_runs ? few_bytes / size : usual_runs;
    most = most_bytes / size < most ? most_bytes / size : most;
    most = MAX(most, 2 * size <= limit / 3 * 2 ? 2 : 1);
    size_t runs = qp_runs_within(floats->samples, floats->work, most_multiply_adds, 4);
    return runs < most ? runs : (size_t)most;
}

void qp_fit_layers(qp_recipe *recipe, const qp_samples *samples, bool refits, double progress_share)
{
    const qp_ir *ir = recipe->ir;
    const qp_device *device = recipe->device;
    qp_lowered lowered = qp_lower_for_tuning(recipe);
    qp_program *floats = qp_program_plan(ir, samples),
               *codes = qp_program_plan(lowered.ir, samples);
    size_t runs = choose_runs(floats, codes);
    qp_rounding first = device->roundings[0],
                second = device->roundings[device->rounding_count > 1];
    fitter f = { recipe,
                 lowered,
                 qp_lockstep_new(floats, runs, first, second),
                 qp_lockstep_new(codes, runs, first, second),
                 qp_new_array(ir->ctx, bool, ir->values.count),
                 refits };
    double start = ir->ctx->fraction;
    QP_EACH (each, ir->ops) {
        const qp_ir_op *layer = *each;
        const qp_ir_op *quantized = lowered.layers[layer->id];
        if (!quantized || layer->in[1]->trained_bits)
            continue;
        qp_lockstep_advance(&f.floats, layer->id);
        qp_lockstep_advance(&f.codes, quantized->id);
        fit_layer(&f, layer, quantized);
        qp_set_progress(ir->ctx, "tuning",
                        start + (1 - start) * progress_share * layer->id / (double)ir->ops.count);
    }
    qp_lockstep_release(&f.floats);
    qp_lockstep_release(&f.codes);
    qp_program_release(codes);
    qp_program_release(floats);
    qp_lowered_release(&lowered);
}
