/* Types, shapes and constant tensors, and their encodings. */
#ifndef QP_GRAPH_VALUE_H
#define QP_GRAPH_VALUE_H

#include "lib/base/wire.h"

/* TensorFlow's DataType. Other values occur, and pass through. */
typedef enum qp_dtype {
    QP_NO_TYPE = 0,
    QP_FLOAT32 = 1,
    QP_FLOAT64 = 2,
    QP_INT32 = 3,
    QP_UINT8 = 4,
    QP_INT16 = 5,
    QP_INT8 = 6,
    QP_STRING = 7,
    QP_INT64 = 9,
    QP_BOOL = 10,
    QP_BFLOAT16 = 14,
    QP_UINT16 = 17,
    QP_FLOAT16 = 19,
    QP_RESOURCE = 20,
    QP_VARIANT = 21,
    QP_UINT32 = 22,
    QP_UINT64 = 23,
} qp_dtype;

/* 0 for a type whose values have no fixed size, or an unknown one. */
size_t qp_dtype_size(qp_dtype dtype);
const char *qp_dtype_name(qp_dtype dtype);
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

/* From a TensorShapeProto, and to one as field `number` of `out`. */
qp_shape qp_shape_decode(qp_str proto);
void qp_put_shape(qp_ctx *ctx, qp_buffer *out, uint32_t number, const qp_shape *shape);

typedef struct qp_value {
    qp_dtype dtype;
    qp_shape shape;
    /* Row-major, little-endian, and at any alignment: it may point into the input. Strings are a
     * run of TensorProto's `string_val` fields. */
    qp_str data;
} qp_value;

enum { QP_STRING_VAL_FIELD = 8 };

/* The type and shape of a TensorProto, with no data. */
qp_value qp_value_describe(qp_str proto);

/* Decodes a TensorProto, with no copy where it holds its values in one run. False if its type or
 * shape is unknown, or its data does not fit them. */
bool qp_value_decode(qp_ctx *ctx, qp_str proto, qp_value *value);

/* Appends an AttrValue that holds the tensor, all but `value->data`, which must follow. */
void qp_put_value_head(qp_ctx *ctx, qp_buffer *out, const qp_value *value);

/* An element of a float32, float64, int32, int64, int8, uint8 or bool tensor; else NaN. */
double qp_value_at(const qp_value *value, size_t index);

#endif
