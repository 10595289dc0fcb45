/* Factors a covariance matrix as L D L^T, where L has ones on its diagonal, and substitutes with L.
 * Every matrix has the qp_padded_stride of its columns. Nearly all the work is matrix products.
 * Each function returns early if the job must stop. */
#ifndef QP_KERNELS_CHOLESKY_H
#define QP_KERNELS_CHOLESKY_H

#include "lib/kernels/matrix.h"

typedef struct qp_cholesky {
    const qp_simd *simd;
    const qp_ctx *ctx;
    /* At first, its upper triangle is the covariance's. Then it has D on the diagonal, and -L
     * below. */
    float *matrix;
    size_t size, stride;
} qp_cholesky;

/* False if it is not positive definite. */
bool qp_cholesky_factor(const qp_cholesky *c);

/* Changes a row as soon as it is solved, before the other rows take it in. */
typedef void qp_row_step(void *user, size_t row, float *values);

/* Replaces the `size` rows of `values` by L^-T times them, from the last row to the first. */
void qp_substitute_backwards(const qp_cholesky *c, float *values, size_t columns, qp_row_step *step,
                             void *user);

/* Replaces them by (L D L^T)^-1 times them. */
void qp_cholesky_solve(const qp_cholesky *c, float *values, size_t columns);

#endif
