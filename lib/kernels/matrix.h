/* Matrix products, of floats or of 8-bit codes. Each sum runs over the depth in order.
 *
 * The right operand is packed into panels of a few vectors' width, so that the inner loop reads it
 * in one stream. */
#ifndef QP_KERNELS_MATRIX_H
#define QP_KERNELS_MATRIX_H

#include "lib/kernels/simd.h"

/* A matrix of floats or of int8 codes, with the distance between its rows in elements. */
typedef struct qp_matrix {
    const float *floats;
    const int8_t *codes;
    size_t rows, columns, stride;
} qp_matrix;

/* Makes the rows of a left operand the patches of an image. A patch is stretches of `length`
 * elements, in lines of `across` stretches. The steps are in elements. */
typedef struct qp_windows {
    size_t width, line_step; /* of the patches: after so many, the next line of them starts */
    size_t length, across, across_step, down_step;
} qp_windows;

/* out = clamp(bias + left x right), for `rows` rows and `columns` columns. */
typedef struct qp_product {
    const void *left;
    const float *right;
    const float *bias; /* may be NULL */
    float *out;
    size_t rows, depth, columns;
    size_t left_stride, out_stride;
    qp_interval clamp;

    bool adds_to_out; /* in place of a bias */
    /* If not 0, `right` is not packed, and its rows, which are readable up to whole vectors, lie
     * this far apart. */
    size_t right_stride;
    size_t left_step;          /* if not 0, the distance between the floats of a row of `left` */
    const qp_windows *windows; /* NULL if each row lies in one piece */
    /* If set, the operands are codes, and `bias` and `out` hold int32_t. A stretch may then be read
     * up to 3 bytes past its end. */
    const qp_tiles *dots;
} qp_product;

/* The floats that a packed matrix takes. */
size_t qp_packed_size(const qp_simd *simd, size_t rows, size_t columns);

/* Where a row of the panel that starts at `column` lies in a packed matrix. */
size_t qp_packed_offset(const qp_simd *simd, size_t rows, size_t columns, size_t row,
                        size_t column);

void qp_pack_matrix(const qp_simd *simd, const qp_matrix *matrix, float *packed);

/* The same on all threads, if the matrix is large. */
void qp_pack_in_parallel(qp_ctx *ctx, const qp_simd *simd, const qp_matrix *matrix, float *packed);

/* A distance for rows that leaves a vector to spare, and spreads each column over the cache. */
size_t qp_padded_stride(size_t columns);

/* The same two for codes, whose left operand will have stretches of `length`. The last `columns`
 * words are the sums of the columns, as int32_t. */
size_t qp_packed_codes_size(const qp_tiles *dots, size_t rows, size_t columns, size_t length);
void qp_pack_codes(const qp_tiles *dots, const qp_matrix *matrix, size_t length, float *packed);

/* How many rows are best multiplied at a time, by a right operand of this many bytes. */
size_t qp_rows_at_a_time(size_t right_size, size_t floats_per_row);

/* The first of the fewest blocks, of about one size and of at most `most` rows, that hold `rows`.
 * `most` is a multiple of 6. */
size_t qp_even_block(size_t rows, size_t most);

/* It returns early if the job must stop. */
void qp_multiply(const qp_simd *simd, const qp_ctx *ctx, const qp_product *whole);

#endif
