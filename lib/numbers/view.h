/* Tensors seen through strides: a transpose, a slice and a broadcast are all just other strides.
 * Results are written in row-major order; large ones on the job's threads. */
#ifndef QP_NUMBERS_VIEW_H
#define QP_NUMBERS_VIEW_H

#include "lib/base/context.h"
#include "lib/graph/value.h"

typedef struct qp_view {
    const char *data; /* the first element */
    qp_dtype dtype;
    qp_shape shape;
    int64_t strides[QP_MAX_RANK]; /* in bytes */
} qp_view;

qp_view qp_view_of(const qp_value *value);

/* Keeps `count` elements of an axis, `stride` apart from `start` on. They must exist. */
void qp_view_slice(qp_view *view, int axis, int64_t start, int64_t count, int64_t stride);

/* Repeats the view to fill a shape, by NumPy's rules. False if it does not fit. */
bool qp_view_broadcast(qp_view *view, const qp_shape *shape);

void qp_view_copy(qp_ctx *ctx, const qp_view *view, char *out);

typedef double qp_formula(double a, double b);

/* The formula that has a kernel of its own, since folding a batch norm multiplies all weights. */
qp_formula qp_product;

/* Applies a formula to float32 views of one shape. */
void qp_view_combine(qp_ctx *ctx, const qp_view *a, const qp_view *b, qp_formula *formula,
                     char *out);

/* Merges each element of a float32 view into its total. `totals` holds float64 values, and is
 * broadcast to the view's shape. */
void qp_view_reduce(const qp_view *view, const qp_view *totals, qp_formula *formula);

#endif
