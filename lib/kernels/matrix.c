#include "lib/kernels/matrix.h"

#include <sys/param.h>

size_t qp_packed_size(const qp_simd *simd, size_t rows, size_t columns)
{
    return rows * roundup(columns, simd->lanes);
}

void qp_pack_matrix(const qp_simd *simd, const qp_matrix *m, float *packed)
{
    for (size_t first = 0; first < m->columns; first += simd->panel_width) {
        size_t columns = MIN(m->columns - first, simd->panel_width);
        size_t width = roundup(columns, simd->lanes);
        for (size_t row = 0; row < m->rows; row++, packed += width) {
            size_t start = row * m->stride + first;
            if (m->is_by_columns) {
                for (size_t i = 0; i < columns; i++)
                    packed[i] = m->floats[(first + i) * m->stride + row];
            } else if (m->floats) {
                memcpy(packed, m->floats + start, columns * sizeof(float));
            } else {
                const int8_t *restrict codes = m->codes + start;
                for (size_t i = 0; i < columns; i++)
                    packed[i] = codes[i];
            }
            for (size_t i = columns; i < width; i++)
                packed[i] = 0;
        }
    }
}

/* A block of the left operand's rows stays in the cache while all panels pass over it. */
void qp_multiply(const qp_simd *simd, const qp_ctx *ctx, const qp_product *whole)
{
    enum { CACHED_FLOATS = 32 << 10, ROW_MULTIPLE = 12, LEAST_ROWS = 60, POLL_WORK = 1 << 26 };
    size_t block = CACHED_FLOATS / (whole->depth + whole->columns + 1);
    block = block < LEAST_ROWS ? LEAST_ROWS : block - block % ROW_MULTIPLE;
    size_t work = 0;
    qp_product part = *whole;
    for (size_t row = 0; row < whole->rows; row += block) {
        part.rows = MIN(whole->rows - row, block);
        part.left = whole->left + row * whole->left_stride;
        for (size_t column = 0; column < whole->columns; column += simd->panel_width) {
            part.columns = MIN(whole->columns - column, simd->panel_width);
            part.right = whole->right + column * whole->depth;
            part.bias = whole->bias ? whole->bias + column : NULL;
            part.out = whole->out + row * whole->out_stride + column;
            simd->multiply_panel(&part);
            work += part.rows * part.depth * simd->panel_width;
            if (work > POLL_WORK && qp_must_stop(ctx))
                return;
            work = work > POLL_WORK ? 0 : work;
        }
    }
}
