#include "lib/tune/methods/refit.h"

#include "lib/kernels/cholesky.h"
#include "lib/kernels/matrix.h"

/* False if the covariance cannot be factored. */
static bool factor_with_ridge(const qp_patches *p, size_t group, const qp_cholesky *c)
{
    const float *covariance = qp_patch_covariance(p, p->inputs, group, 0);
    double mean = 0;
    for (size_t i = 0; i < c->size; i++)
        mean += covariance[i * p->block_rows + i] / (double)c->size;
    /* One sample's pixels share much of their error, so few samples call for caution too. */
    double ridge = mean * (0.01 + (double)c->size / (double)p->pixels + 4 / (double)p->runs);
    for (size_t i = 0; i < c->size; i++) {
        memcpy(c->matrix + i * c->stride, covariance + i * p->block_rows, c->size * sizeof(float));
        c->matrix[i * c->stride + i] += (float)ridge;
    }
    return qp_cholesky_factor(c);
}

void qp_refit_weights(const qp_patches *p, float *weights)
{
    qp_ctx *ctx = p->ir->ctx;
    const qp_simd *simd = p->ir->simd;
    size_t depth = p->layer.depth, outputs = p->layer.outputs, all = p->layer.groups * outputs;
    size_t stride = qp_padded_stride(outputs);
    size_t size = depth * (qp_padded_stride(depth) + 2 * stride) * sizeof(float) + QP_CACHE_LINE;
    void *memory = qp_alloc(ctx, 1, size);
    const qp_cholesky c = { simd, ctx, qp_cache_aligned(memory), depth, qp_padded_stride(depth) };
    float *change = c.matrix + depth * c.stride, *packed = change + depth * stride;
    for (size_t group = 0; group < p->layer.groups; group++, weights += outputs) {
        qp_spend(ctx, depth * depth * (depth + outputs) / 16 + 256);
        if (!factor_with_ridge(p, group, &c))
            continue;
        qp_pack_matrix(simd, &(qp_matrix){ weights, NULL, depth, outputs, .stride = all }, packed);
        qp_multiply(simd, ctx,
                    &(qp_product){ qp_patch_covariance(p, p->errors, group, 0), packed, NULL,
                                   change, depth, depth, outputs, p->block_rows, stride,
                                   .clamp = QP_UNBOUNDED });
        qp_cholesky_solve(&c, change, outputs);
        qp_interval extremes = simd->extremes(change, depth * stride);
        for (size_t i = 0; isfinite(extremes.high - extremes.low) && i < depth; i++)
            for (size_t o = 0; o < outputs; o++)
                weights[i * all + o] += change[i * stride + o];
    }
    qp_release(ctx, memory, size);
    qp_poll(ctx);
}
