#include "lib/kernels/cholesky.h"

#include <math.h>

/* Four sums do not wait for each other. */
static double dot(const double *a, const double *b, size_t count)
{
    double sums[4] = { 0 };
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (size_t lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

bool qp_cholesky_factor(qp_ctx *ctx, double *matrix, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        double *row = matrix + i * size;
        for (size_t j = 0; j < i; j++)
            row[j] = (row[j] - dot(row, matrix + j * size, j)) / matrix[j * size + j];
        double rest = row[i] - dot(row, row, i);
        if (!(rest > 0 && isfinite(rest)))
            return false;
        row[i] = sqrt(rest);
        qp_spend(ctx, i * i / 8);
    }
    return true;
}

static void divide(float *row, double divisor, size_t count)
{
    for (size_t i = 0; i < count; i++)
        row[i] = (float)(row[i] / divisor);
}

void qp_cholesky_solve(qp_ctx *ctx, const double *factor, size_t size, float *values,
                       size_t columns)
{
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < i; j++)
            qp_add_multiple(values + i * columns, (float)-factor[i * size + j],
                            values + j * columns, columns);
        divide(values + i * columns, factor[i * size + i], columns);
        qp_spend(ctx, i * columns / 4);
    }
    for (size_t i = size; i-- > 0;) {
        divide(values + i * columns, factor[i * size + i], columns);
        for (size_t j = 0; j < i; j++)
            qp_add_multiple(values + j * columns, (float)-factor[i * size + j],
                            values + i * columns, columns);
        qp_spend(ctx, i * columns / 4);
    }
}
