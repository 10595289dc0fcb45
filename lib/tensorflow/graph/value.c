#include "lib/tensorflow/graph/value.h"

#include <math.h>

#include "lib/kernels/elements.h"

enum { SHAPE_DIM = 2, SHAPE_UNKNOWN_RANK = 3, DIM_SIZE = 1 };
enum { TENSOR_DTYPE = 1, TENSOR_SHAPE = 2, TENSOR_CONTENT = 4 };
enum { ATTR_TENSOR = 8 };

/* Where a TensorProto holds values outside `tensor_content`. The field is 0 for a type with none.
 */
typedef struct value_field {
    uint8_t number;
    qp_wire_type encoding;
} value_field;

static value_field field_for(qp_dtype dtype)
{
    static const value_field fields[] = {
        [QP_FLOAT32] = { 5, QP_WIRE_FIXED32 }, [QP_FLOAT64] = { 6, QP_WIRE_FIXED64 },
        [QP_FLOAT16] = { 13, QP_WIRE_VARINT }, [QP_BFLOAT16] = { 13, QP_WIRE_VARINT },
        [QP_INT8] = { 7, QP_WIRE_VARINT },     [QP_INT16] = { 7, QP_WIRE_VARINT },
        [QP_INT32] = { 7, QP_WIRE_VARINT },    [QP_INT64] = { 10, QP_WIRE_VARINT },
        [QP_UINT8] = { 7, QP_WIRE_VARINT },    [QP_UINT16] = { 7, QP_WIRE_VARINT },
        [QP_UINT32] = { 16, QP_WIRE_VARINT },  [QP_UINT64] = { 17, QP_WIRE_VARINT },
        [QP_BOOL] = { 11, QP_WIRE_VARINT },    [QP_STRING] = { QP_STRING_VAL_FIELD, QP_WIRE_BYTES },
    };
    return fields[(size_t)dtype < QP_LENGTH(fields) ? dtype : QP_NO_TYPE];
}

qp_shape qp_shape_decode(qp_str proto)
{
    qp_shape shape = QP_SCALAR_SHAPE;
    for (qp_field field; qp_wire_next(&proto, &field);) {
        if (field.number == SHAPE_UNKNOWN_RANK && field.value)
            return QP_UNKNOWN_SHAPE;
        if (field.number != SHAPE_DIM)
            continue;
        if (shape.rank == QP_MAX_RANK)
            return QP_UNKNOWN_SHAPE;
        int64_t size = (int64_t)qp_wire_find(field.bytes, DIM_SIZE).value;
        shape.dims[shape.rank++] = size < 0 ? -1 : size;
    }
    return shape;
}

void qp_put_shape(qp_ctx *ctx, qp_buffer *out, uint32_t number, const qp_shape *shape)
{
    qp_buffer proto = QP_SHORT_BUFFER;
    if (shape->rank < 0)
        qp_put_varint(ctx, &proto, SHAPE_UNKNOWN_RANK, true);
    for (int i = 0; i < shape->rank; i++) {
        qp_put_head(ctx, &proto, SHAPE_DIM, 1 + qp_varint_size((uint64_t)shape->dims[i]));
        qp_put_varint(ctx, &proto, DIM_SIZE, (uint64_t)shape->dims[i]);
    }
    qp_put_bytes(ctx, out, number, qp_buffer_str(&proto));
}

qp_value qp_value_describe(qp_str proto)
{
    return (qp_value){ .dtype = (qp_dtype)(qp_wire_find(proto, TENSOR_DTYPE).value & 0xffff),
                       .shape = qp_shape_decode(qp_wire_bytes(proto, TENSOR_SHAPE)) };
}

/* Values may stop short of the shape, and then the last one repeats. */
static qp_str expand_numbers(qp_ctx *ctx, qp_str proto, qp_dtype dtype, size_t count)
{
    value_field field = field_for(dtype);
    size_t size = qp_dtype_size(dtype);
    qp_repeated values = { .rest = proto, .number = field.number, .type = field.encoding };
    char *data = qp_alloc_raw(ctx, count * size);
    uint64_t bits = 0;
    bool more = true;
    for (size_t i = 0; i < count; i++) {
        more = more && qp_repeated_next(&values, &bits);
        memcpy(data + i * size, &bits, size);
    }
    return (qp_str){ data, count * size };
}

static qp_str expand_strings(qp_ctx *ctx, qp_str proto, size_t count)
{
    qp_buffer data = { 0 };
    qp_str last = QP_STR("");
    for (size_t i = 0; i < count; i++) {
        qp_field field;
        if (qp_wire_next_of(&proto, QP_STRING_VAL_FIELD, &field))
            last = field.bytes;
        qp_put_bytes(ctx, &data, QP_STRING_VAL_FIELD, last);
    }
    return qp_buffer_str(&data);
}

bool qp_value_decode(qp_ctx *ctx, qp_str proto, qp_value *value)
{
    *value = qp_value_describe(proto);
    value_field field = field_for(value->dtype);
    size_t size = qp_dtype_size(value->dtype);
    int64_t count = qp_shape_count(&value->shape);
    qp_str content = qp_wire_bytes(proto, TENSOR_CONTENT);
    if (count < 0 || !field.number)
        return false;
    if (content.size) {
        value->data = content;
        return content.size == (size_t)count * size;
    }
    qp_str packed = qp_wire_bytes(proto, field.number);
    if (value->dtype == QP_STRING)
        value->data = expand_strings(ctx, proto, (size_t)count);
    else if (field.encoding != QP_WIRE_VARINT && count && packed.size == (size_t)count * size)
        value->data = packed;
    else
        value->data = expand_numbers(ctx, proto, value->dtype, (size_t)count);
    return true;
}

bool qp_value_decode_complex(qp_ctx *ctx, qp_str proto, qp_value parts[2])
{
    enum { COMPLEX64_VAL = 9, COMPLEX128_VAL = 12 };
    qp_value whole = qp_value_describe(proto);
    bool is_wide = whole.dtype == QP_COMPLEX128;
    whole.dtype = is_wide ? QP_FLOAT64 : QP_FLOAT32;
    size_t size = qp_dtype_size(whole.dtype);
    int64_t count = qp_shape_count(&whole.shape);
    qp_str content = qp_wire_bytes(proto, TENSOR_CONTENT);
    if (count < 0 || (content.size && content.size != 2 * (size_t)count * size))
        return false;
    qp_repeated listed = { .rest = proto,
                           .number = is_wide ? COMPLEX128_VAL : COMPLEX64_VAL,
                           .type = field_for(whole.dtype).encoding };
    char *data[2];
    for (int part = 0; part < 2; part++) {
        data[part] = qp_alloc_raw(ctx, (size_t)count * size);
        parts[part] = whole;
        parts[part].data = (qp_str){ data[part], (size_t)count * size };
    }
    /* The two parts alternate. Here too, the last number repeats. */
    uint64_t bits[2] = { 0 };
    bool more = true;
    for (size_t i = 0; i < 2 * (size_t)count; i++) {
        if (content.size)
            memcpy(&bits[i % 2], content.data + i * size, size);
        else
            more = more && qp_repeated_next(&listed, &bits[i % 2]);
        memcpy(data[i % 2] + i / 2 * size, &bits[i % 2], size);
    }
    return true;
}

void qp_put_value_head(qp_ctx *ctx, qp_buffer *out, const qp_value *value)
{
    qp_buffer head = QP_SHORT_BUFFER;
    qp_put_varint(ctx, &head, TENSOR_DTYPE, value->dtype);
    qp_put_shape(ctx, &head, TENSOR_SHAPE, &value->shape);
    if (value->dtype != QP_STRING && value->data.size)
        qp_put_head(ctx, &head, TENSOR_CONTENT, value->data.size);
    qp_put_head(ctx, out, ATTR_TENSOR, head.count + value->data.size);
    qp_buffer_add(ctx, out, qp_buffer_str(&head));
}

double qp_value_at(const qp_value *value, size_t index)
{
    const unsigned readable = 1 << QP_FLOAT32 | 1 << QP_FLOAT64 | 1 << QP_INT32 | 1 << QP_INT64 |
                              1 << QP_INT8 | 1 << QP_UINT8 | 1 << QP_BOOL;
    size_t size = qp_dtype_size(value->dtype);
    if (size == 0 || !(readable >> value->dtype & 1) || index >= value->data.size / size)
        return NAN;
    return qp_element_value(value->dtype, qp_little_endian(value->data.data + index * size, size));
}

void qp_copy_slice(const qp_value *whole, const qp_value *part, const int64_t *starts,
                   bool is_outward)
{
    const int64_t *dims = part->shape.dims;
    int last = part->shape.rank - 1;
    size_t size = qp_dtype_size(part->dtype), row_size = (size_t)dims[last] * size;
    for (size_t row = 0; row * row_size < part->data.size; row++) {
        int64_t offset = starts[last], stride = whole->shape.dims[last], rest = (int64_t)row;
        for (int axis = last - 1; axis >= 0; axis--) {
            offset += (starts[axis] + rest % dims[axis]) * stride;
            rest /= dims[axis];
            stride *= whole->shape.dims[axis];
        }
        char *rows[] = { (char *)whole->data.data + (size_t)offset * size,
                         (char *)part->data.data + row * row_size };
        memcpy(rows[is_outward], rows[!is_outward], row_size);
    }
}
