#include "lib/kernels/cholesky.h"

#include <sys/param.h>

/* A block of rows takes in all the finished rows by one product, and then its own one by one. */
enum { BLOCK = 24 };

/* Rows of `columns` values that are combined by the entries of -L, or of its transpose. */
typedef struct rows {
    const qp_cholesky *factor;
    float *values;
    size_t columns, stride;
    bool is_transposed;
} rows;

/* Adds to `count` rows from `first` their multiples of the rows from `begin` up to `end`. */
static void take_in(const rows *r, size_t first, size_t count, size_t begin, size_t end)
{
    const qp_cholesky *c = r->factor;
    size_t down = r->is_transposed ? 1 : c->stride, across = r->is_transposed ? c->stride : 1;
    if (begin < end)
        qp_multiply(c->simd, c->ctx,
                    &(qp_product){ c->matrix + first * down + begin * across,
                                   r->values + begin * r->stride, NULL,
                                   r->values + first * r->stride, count, end - begin, r->columns,
                                   down, r->stride, QP_UNBOUNDED, .adds_to_out = true,
                                   .right_stride = r->stride, .left_step = across });
}

/* The upper triangle becomes D L^T, row by row, and each of its rows gives a column of L. */
bool qp_cholesky_factor(const qp_cholesky *c)
{
    for (size_t k = 0; k < c->size; k++) {
        size_t first = k - k % BLOCK;
        rows upper = { c, c->matrix + k, c->size - k, c->stride, false };
        if (k == first && k && qp_must_stop(c->ctx))
            return false;
        if (k == first)
            take_in(&upper, first, MIN(BLOCK, c->size - first), 0, first);
        take_in(&upper, k, 1, first, k);
        const float *row = c->matrix + k * c->stride;
        if (!(row[k] > 0 && isfinite(row[k])))
            return false;
        for (size_t i = k + 1; i < c->size; i++)
            c->matrix[i * c->stride + k] = -row[i] / row[k];
    }
    return true;
}

void qp_substitute_backwards(const qp_cholesky *c, float *values, size_t columns, qp_row_step *step,
                             void *user)
{
    const rows r = { c, values, columns, qp_padded_stride(columns), true };
    for (size_t end = c->size, first; end > 0 && (end == c->size || !qp_must_stop(c->ctx));
         end = first) {
        first = end - MIN(BLOCK, end);
        take_in(&r, first, end - first, end, c->size);
        for (size_t k = end; k-- > first;) {
            take_in(&r, k, 1, k + 1, end);
            if (step)
                step(user, k, values + k * r.stride);
        }
    }
}

void qp_cholesky_solve(const qp_cholesky *c, float *values, size_t columns)
{
    const rows r = { c, values, columns, qp_padded_stride(columns), false };
    for (size_t first = 0; first < c->size && (!first || !qp_must_stop(c->ctx)); first += BLOCK) {
        size_t end = MIN(first + BLOCK, c->size);
        take_in(&r, first, end - first, 0, first);
        for (size_t k = first; k < end; k++)
            take_in(&r, k, 1, first, k);
    }
    for (size_t k = 0; k < c->size; k++) {
        const float diagonal = c->matrix[k * c->stride + k];
        for (size_t i = 0; i < columns; i++)
            values[k * r.stride + i] /= diagonal;
    }
    qp_substitute_backwards(c, values, columns, NULL, NULL);
}
