#include "lib/graph/value.h"

#include <math.h>

enum { SHAPE_DIM = 2, SHAPE_UNKNOWN_RANK = 3, DIM_SIZE = 1 };
enum { TENSOR_DTYPE = 1, TENSOR_SHAPE = 2, TENSOR_CONTENT = 4 };
enum { ATTR_TENSOR = 8 };

typedef struct dtype_info {
    const char *name;
    uint8_t size;
    uint8_t field; /* of TensorProto, for values outside `tensor_content` */
    bool is_float;
    qp_wire_type encoding;
} dtype_info;

static const dtype_info *info_of(qp_dtype dtype)
{
    static const dtype_info dtypes[] = {
        [QP_NO_TYPE] = { "unknown", 0, 0, false, QP_WIRE_BYTES },
        [QP_FLOAT32] = { "float32", 4, 5, true, QP_WIRE_FIXED32 },
        [QP_FLOAT64] = { "float64", 8, 6, true, QP_WIRE_FIXED64 },
        [QP_FLOAT16] = { "float16", 2, 13, true, QP_WIRE_VARINT },
        [QP_BFLOAT16] = { "bfloat16", 2, 13, true, QP_WIRE_VARINT },
        [QP_INT8] = { "int8", 1, 7, false, QP_WIRE_VARINT },
        [QP_INT16] = { "int16", 2, 7, false, QP_WIRE_VARINT },
        [QP_INT32] = { "int32", 4, 7, false, QP_WIRE_VARINT },
        [QP_INT64] = { "int64", 8, 10, false, QP_WIRE_VARINT },
        [QP_UINT8] = { "uint8", 1, 7, false, QP_WIRE_VARINT },
        [QP_UINT16] = { "uint16", 2, 7, false, QP_WIRE_VARINT },
        [QP_UINT32] = { "uint32", 4, 16, false, QP_WIRE_VARINT },
        [QP_UINT64] = { "uint64", 8, 17, false, QP_WIRE_VARINT },
        [QP_BOOL] = { "bool", 1, 11, false, QP_WIRE_VARINT },
        [QP_STRING] = { "string", 0, QP_STRING_VAL_FIELD, false, QP_WIRE_BYTES },
        [QP_RESOURCE] = { "resource", 0, 0, false, QP_WIRE_BYTES },
        [QP_VARIANT] = { "variant", 0, 0, false, QP_WIRE_BYTES },
    };
    bool known = (size_t)dtype < QP_LENGTH(dtypes) && dtypes[dtype].name;
    return &dtypes[known ? dtype : QP_NO_TYPE];
}

size_t qp_dtype_size(qp_dtype dtype)
{
    return info_of(dtype)->size;
}

const char *qp_dtype_name(qp_dtype dtype)
{
    return info_of(dtype)->name;
}

bool qp_dtype_is_float(qp_dtype dtype)
{
    return info_of(dtype)->is_float;
}

int64_t qp_shape_count(const qp_shape *shape)
{
    int64_t count = shape->rank < 0 ? -1 : 1;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0 || __builtin_mul_overflow(count, shape->dims[i], &count) ||
            count > INT64_C(1) << 48)
            return -1;
    return count;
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

static size_t dim_size(int64_t size)
{
    return 1 + qp_varint_size((uint64_t)size);
}

static size_t shape_size(const qp_shape *shape)
{
    size_t size = shape->rank < 0 ? 2 : 0;
    for (int i = 0; i < shape->rank; i++)
        size += qp_field_size(SHAPE_DIM, dim_size(shape->dims[i]));
    return size;
}

void qp_put_shape(qp_ctx *ctx, qp_buffer *out, uint32_t number, const qp_shape *shape)
{
    qp_put_head(ctx, out, number, shape_size(shape));
    if (shape->rank < 0)
        qp_put_varint(ctx, out, SHAPE_UNKNOWN_RANK, true);
    for (int i = 0; i < shape->rank; i++) {
        qp_put_head(ctx, out, SHAPE_DIM, dim_size(shape->dims[i]));
        qp_put_varint(ctx, out, DIM_SIZE, (uint64_t)shape->dims[i]);
    }
}

qp_value qp_value_describe(qp_str proto)
{
    return (qp_value){ .dtype = (qp_dtype)(qp_wire_find(proto, TENSOR_DTYPE).value & 0xffff),
                       .shape = qp_shape_decode(qp_wire_find(proto, TENSOR_SHAPE).bytes) };
}

/* Values may stop short of the shape, and then the last one repeats. */
static qp_str expand_numbers(qp_ctx *ctx, qp_str proto, const dtype_info *type, size_t count)
{
    qp_repeated values = { .rest = proto, .number = type->field, .type = type->encoding };
    char *data = qp_alloc_raw(ctx, count * type->size);
    uint64_t bits = 0;
    bool more = true;
    for (size_t i = 0; i < count; i++) {
        more = more && qp_repeated_next(&values, &bits);
        memcpy(data + i * type->size, &bits, type->size);
    }
    return (qp_str){ data, count * type->size };
}

static qp_str expand_strings(qp_ctx *ctx, qp_str proto, size_t count)
{
    qp_buffer data = { 0 };
    qp_str last = QP_STR("");
    for (size_t i = 0; i < count; i++) {
        for (qp_field field; qp_wire_next(&proto, &field);) {
            if (field.number == QP_STRING_VAL_FIELD) {
                last = field.bytes;
                break;
            }
        }
        qp_put_bytes(ctx, &data, QP_STRING_VAL_FIELD, last);
    }
    return qp_buffer_str(&data);
}

bool qp_value_decode(qp_ctx *ctx, qp_str proto, qp_value *value)
{
    *value = qp_value_describe(proto);
    const dtype_info *type = info_of(value->dtype);
    int64_t count = qp_shape_count(&value->shape);
    qp_str content = qp_wire_find(proto, TENSOR_CONTENT).bytes;
    if (count < 0 || !type->field)
        return false;
    if (content.size) {
        value->data = content;
        return content.size == (size_t)count * type->size;
    }
    qp_str packed = qp_wire_find(proto, type->field).bytes;
    if (value->dtype == QP_STRING)
        value->data = expand_strings(ctx, proto, (size_t)count);
    else if (type->encoding != QP_WIRE_VARINT && count && packed.size == (size_t)count * type->size)
        value->data = packed;
    else
        value->data = expand_numbers(ctx, proto, type, (size_t)count);
    return true;
}

void qp_put_value_head(qp_ctx *ctx, qp_buffer *out, const qp_value *value)
{
    bool content = value->dtype != QP_STRING && value->data.size;
    size_t size = 1 + qp_varint_size(value->dtype) +
                  qp_field_size(TENSOR_SHAPE, shape_size(&value->shape)) +
                  (content ? qp_field_size(TENSOR_CONTENT, value->data.size) : value->data.size);
    qp_put_head(ctx, out, ATTR_TENSOR, size);
    qp_put_varint(ctx, out, TENSOR_DTYPE, value->dtype);
    qp_put_shape(ctx, out, TENSOR_SHAPE, &value->shape);
    if (content)
        qp_put_head(ctx, out, TENSOR_CONTENT, value->data.size);
}

double qp_value_at(const qp_value *value, size_t index)
{
    union {
        float f32;
        double f64;
        int8_t i8;
        uint8_t u8;
        int32_t i32;
        int64_t i64;
    } element = { .i64 = 0 };
    size_t size = qp_dtype_size(value->dtype);
    if (size == 0 || index >= value->data.size / size)
        return NAN;
    memcpy(&element, value->data.data + index * size, size);
    switch (value->dtype) {
    case QP_FLOAT32:
        return element.f32;
    case QP_FLOAT64:
        return element.f64;
    case QP_INT8:
        return element.i8;
    case QP_UINT8:
    case QP_BOOL:
        return element.u8;
    case QP_INT32:
        return element.i32;
    case QP_INT64:
        return (double)element.i64;
    default:
        return NAN;
    }
}
