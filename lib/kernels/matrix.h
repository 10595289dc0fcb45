/* Matrix products in float. The right operand is packed into panels of a few vectors' width, so
 * that the inner loop reads it in one stream. */
#ifndef QP_KERNELS_MATRIX_H
#define QP_KERNELS_MATRIX_H

#include "lib/kernels/simd.h"

/* A matrix of floats or of int8 codes, with the distance between its rows in elements. */
typedef struct qp_matrix {
    const float *floats;
    const int8_t *codes;
    size_t rows, columns, stride;
    bool is_by_columns; /* of floats: `stride` is the distance between its columns */
} qp_matrix;

/* The floats that a packed matrix takes. */
size_t qp_packed_size(const qp_simd *simd, size_t rows, size_t columns);

void qp_pack_matrix(const qp_simd *simd, const qp_matrix *matrix, float *packed);

/* `whole->right` is packed. It returns early if the job must stop. */
void qp_multiply(const qp_simd *simd, const qp_ctx *ctx, const qp_product *whole);

#endif
