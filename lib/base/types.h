/* The types and the shapes of tensors. */
#ifndef QP_BASE_TYPES_H
#define QP_BASE_TYPES_H

#include "lib/base/context.h"

/* Numbered as TensorFlow does. Its graphs may hold other numbers, which pass through. */
typedef enum qp_dtype {
    QP_NO_TYPE = 0,
    QP_FLOAT32 = 1,
    QP_FLOAT64 = 2,
    QP_INT32 = 3,
    QP_UINT8 = 4,
    QP_INT16 = 5,
    QP_INT8 = 6,
    QP_STRING = 7,
    QP_COMPLEX64 = 8,
    QP_INT64 = 9,
    QP_BOOL = 10,
    QP_BFLOAT16 = 14,
    QP_UINT16 = 17,
    QP_COMPLEX128 = 18,
    QP_FLOAT16 = 19,
    QP_RESOURCE = 20,
    QP_VARIANT = 21,
    QP_UINT32 = 22,
    QP_UINT64 = 23,
} qp_dtype;

/* 0 for a type whose values have no fixed size, or an unknown one. */
size_t qp_dtype_size(qp_dtype dtype);
const char *qp_dtype_name(qp_dtype dtype);
bool qp_dtype_is_complex(qp_dtype dtype);
bool qp_dtype_is_float(qp_dtype dtype);

enum { QP_MAX_RANK = 8 };

/* An unknown rank or dimension is -1. A rank past QP_MAX_RANK counts as unknown. */
typedef struct qp_shape {
    int rank;
    int64_t dims[QP_MAX_RANK];
} qp_shape;

#define QP_UNKNOWN_SHAPE ((qp_shape){ .rank = -1 })
#define QP_SCALAR_SHAPE ((qp_shape){ .rank = 0 })
#define QP_VECTOR_SHAPE(size) ((qp_shape){ 1, { (int64_t)(size) } })

/* The number of values; -1 if it is unknown or past 2^48. */
int64_t qp_shape_count(const qp_shape *shape);

/* The product of the sizes of the axes from `first` up to `end`. */
size_t qp_shape_product(const qp_shape *shape, int first, int end);
bool qp_shapes_equal(const qp_shape *a, const qp_shape *b);

/* Widens `shape` to what it and `other` broadcast to. False if they do not. */
bool qp_broadcast_shapes(qp_shape *shape, const qp_shape *other);

/* Such as "1x49x10", with "?" for an open size. */
qp_str qp_shape_text(qp_ctx *ctx, const qp_shape *shape);

#endif
