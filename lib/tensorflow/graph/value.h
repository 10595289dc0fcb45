/* TensorFlow's encodings of shapes and constant tensors. */
#ifndef QP_TENSORFLOW_GRAPH_VALUE_H
#define QP_TENSORFLOW_GRAPH_VALUE_H

#include "lib/base/types.h"
#include "lib/base/wire.h"

/* On the stack, with room for any shape and a few fields more. It must not grow. */
#define QP_SHORT_BUFFER ((qp_buffer){ (char[256]){ 0 }, 0, 256 })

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

/* The same for a tensor of complex numbers, as its real and its imaginary part. */
bool qp_value_decode_complex(qp_ctx *ctx, qp_str proto, qp_value parts[2]);

/* Appends an AttrValue that holds the tensor, all but `value->data`, which must follow. */
void qp_put_value_head(qp_ctx *ctx, qp_buffer *out, const qp_value *value);

/* Copies the elements of a slice, which has at least one axis, into the whole tensor or out of it.
 */
void qp_copy_slice(const qp_value *whole, const qp_value *part, const int64_t *starts,
                   bool is_outward);

/* An element of a float32, float64, int32, int64, int8, uint8 or bool tensor; else NaN. */
double qp_value_at(const qp_value *value, size_t index);

#endif
