#include "lib/tune/methods/refit.h"

#include "lib/kernels/cholesky.h"

void qp_refit_weights(const qp_patches *p, float *weights)
{
    qp_ctx *ctx = p->ir->ctx;
    size_t depth = p->layer.depth, outputs = p->layer.outputs, stride = p->layer.groups * outputs;
    size_t size = depth * (depth * (sizeof(double) + sizeof(float)) + outputs * sizeof(float));
    double *factor = qp_alloc_raw(ctx, size);
    float *covariance = (float *)(factor + depth * depth), *change = covariance + depth * depth;
    for (size_t group = 0; group < p->layer.groups; group++, weights += outputs) {
        qp_patch_covariance(p, p->inputs, group * depth, depth, covariance);
        double mean = 0;
        for (size_t i = 0; i < depth; i++)
            mean += covariance[i * depth + i] / (double)depth;
        /* One sample's pixels share much of their error, so few samples call for caution too. */
        double ridge = mean * (0.01 + (double)depth / (double)p->pixels + 4 / (double)p->runs);
        for (size_t i = 0; i < depth * depth; i++)
            factor[i] = covariance[i] + (i % (depth + 1) == 0 ? ridge : 0);
        if (!qp_cholesky_factor(ctx, factor, depth))
            continue;

        qp_patch_covariance(p, p->errors, group * depth, depth, covariance);
        memset(change, 0, depth * outputs * sizeof *change);
        for (size_t i = 0; i < depth; i++)
            for (size_t j = 0; j < depth; j++)
                qp_add_multiple(change + i * outputs, covariance[i * depth + j],
                                weights + j * stride, outputs);
        qp_cholesky_solve(ctx, factor, depth, change, outputs);
        qp_interval extremes = p->ir->simd->extremes(change, depth * outputs);
        for (size_t i = 0; isfinite(extremes.high - extremes.low) && i < depth; i++)
            qp_add_multiple(weights + i * stride, 1, change + i * outputs, outputs);
    }
    qp_release(ctx, factor, size);
}
