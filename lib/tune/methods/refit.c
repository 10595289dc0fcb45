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

static void multiply(const qp_patches *p, const float *covariance, const float *packed, float *out)
{
    size_t depth = p->layer.depth, outputs = p->layer.outputs;
    qp_multiply(p->ir->simd, p->ir->ctx,
                &(qp_product){ covariance, packed, NULL, out, depth, depth, outputs, p->block_rows,
                               qp_padded_stride(outputs), .clamp = QP_UNBOUNDED });
}

/* `with_float` has the covariance of each of the patches' rows with each float result. */
static void apply_change(const qp_patches *p, const float *change, const float *with_float,
                         float *weights)
{
    size_t outputs = p->layer.outputs, all = p->layer.groups * outputs;
    size_t stride = qp_padded_stride(outputs);
    double *before = qp_new_array(p->ir->ctx, double, 2 * outputs), *after = before + outputs;
    for (size_t i = 0; i < p->layer.depth; i++)
        for (size_t o = 0; o < outputs; o++) {
            before[o] += (double)weights[i * all + o] * with_float[i * stride + o];
            weights[i * all + o] += change[i * stride + o];
            after[o] += (double)weights[i * all + o] * with_float[i * stride + o];
        }
    double *gains = before;
    for (size_t o = 0; o < outputs; o++)
        gains[o] = after[o] < before[o] && after[o] > before[o] / 2 ? before[o] / after[o] : 1;
    for (size_t i = 0; i < p->layer.depth; i++)
        for (size_t o = 0; o < outputs; o++)
            weights[i * all + o] *= (float)gains[o];
    qp_release(p->ir->ctx, before, 2 * outputs * sizeof *before);
}

void qp_refit_weights(const qp_patches *p, float *weights)
{
    qp_ctx *ctx = p->ir->ctx;
    const qp_simd *simd = p->ir->simd;
    size_t depth = p->layer.depth, outputs = p->layer.outputs, all = p->layer.groups * outputs;
    size_t stride = qp_padded_stride(outputs);
    size_t size = depth * (qp_padded_stride(depth) + 3 * stride) * sizeof(float) + QP_CACHE_LINE;
    void *memory = qp_alloc(ctx, 1, size);
    const qp_cholesky c = { simd, ctx, qp_cache_aligned(memory), depth, qp_padded_stride(depth) };
    float *change = c.matrix + depth * c.stride, *with_float = change + depth * stride,
          *packed = with_float + depth * stride;
    for (size_t group = 0; group < p->layer.groups; group++, weights += outputs) {
        qp_spend(ctx, depth * depth * (depth + outputs) / 16 + 256);
        if (!factor_with_ridge(p, group, &c))
            continue;
        qp_pack_matrix(simd, &(qp_matrix){ weights, NULL, depth, outputs, .stride = all }, packed);
        multiply(p, qp_patch_covariance(p, p->errors, group, 0), packed, change);
        multiply(p, qp_patch_covariance(p, p->inputs, group, 0), packed, with_float);
        for (size_t i = 0; i < depth * stride; i++)
            with_float[i] += change[i];
        qp_cholesky_solve(&c, change, outputs);
        qp_interval extremes = simd->extremes(change, depth * stride);
        if (isfinite(extremes.high - extremes.low))
            apply_change(p, change, with_float, weights);
    }
    qp_release(ctx, memory, size);
    qp_poll(ctx);
}
