/* Factors a covariance matrix as L L^T, and solves with that. */
#ifndef QP_KERNELS_CHOLESKY_H
#define QP_KERNELS_CHOLESKY_H

#include "lib/base/context.h"

/* In place, in the lower triangle of `size` by `size`. False if it is not positive definite. */
bool qp_cholesky_factor(qp_ctx *ctx, double *matrix, size_t size);

/* Replaces the `size` rows of `values`, each of `columns`, by (L L^T)^-1 times them. */
void qp_cholesky_solve(qp_ctx *ctx, const double *factor, size_t size, float *values,
                       size_t columns);

/* to += factor * from */
static inline void qp_add_multiple(float *restrict to, float factor, const float *restrict from,
                                   size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

#endif
