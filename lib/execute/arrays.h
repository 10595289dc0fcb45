/* Reads NumPy's arrays, of any type, byte order and memory order, in the order of their memory. */
#ifndef QP_EXECUTE_ARRAYS_H
#define QP_EXECUTE_ARRAYS_H

#include "lib/formats/npy.h"
#include "lib/ir/ir.h"

/* `index` counts in row-major order. */
double qp_array_element(const qp_array *array, size_t index);

/* Copies the sample at `index` to `out`, which holds values of `type`. `shape` is that of a batch.
 * With `moves_channels`, its axis 1 comes last in `out`. */
void qp_array_copy_sample(const qp_array *array, size_t index, const qp_shape *shape,
                          bool moves_channels, const qp_ir_value *type, void *out);

/* The row-major index of the first element that is not a finite value of `dtype`, or SIZE_MAX. */
size_t qp_array_find_misfit(qp_ctx *ctx, const qp_array *array, qp_dtype dtype);

#endif
