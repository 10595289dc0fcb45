#include "lib/tune/methods/bias.h"

static void add_shifts(const qp_patches *p, const float *weights, const qp_ir_weights *rounded,
                       int half, float *restrict shifts)
{
    const qp_ir_layer *l = &p->layer;
    const int8_t *codes = rounded->codes;
    for (size_t row = 0; row < l->depth; row++)
        for (size_t group = 0; group < l->groups;
             group++, weights += l->outputs, codes += l->outputs) {
            const qp_patch_means *means = &p->means[group * l->depth + row];
            const float in_float = means->in_float[half], quantized = means->quantized[half];
            for (size_t o = 0, c = group * l->outputs; o < l->outputs; o++, c++)
                shifts[c] +=
                    in_float * weights[o] - quantized * ((float)codes[o] * rounded->scales[c]);
        }
}

void qp_correct_bias(const qp_patches *p, const qp_ir_op *layer, const qp_ir_weights *rounded,
                     float *bias)
{
    size_t channels = qp_ir_channels(layer->out);
    float *even = qp_new_array(p->ir->ctx, float, 2 * channels), *odd = even + channels;
    add_shifts(p, layer->in[1]->data, rounded, 0, even);
    add_shifts(p, layer->in[1]->data, rounded, 1, odd);
    double agreeing = 0, total = 0;
    for (size_t c = 0; c < channels; c++) {
        double mean = ((double)even[c] + odd[c]) / 2;
        agreeing += (double)even[c] * odd[c];
        total += mean * mean;
    }
    double trust = agreeing > 0 && isfinite(total) ? agreeing / total : 0;
    for (size_t c = 0; c < channels; c++)
        bias[c] = (layer->in_count > 2 ? ((const float *)layer->in[2]->data)[c] : 0) +
                  (trust > 0 ? (float)(trust * (even[c] + odd[c]) / 2) : 0);
    qp_release(p->ir->ctx, even, 2 * channels * sizeof *even);
    qp_spend(p->ir->ctx, layer->in[1]->count);
}
