#include "lib/base/wire.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tensors are used as they are stored, which is little-endian"
#endif

bool qp_wire_next_in_general(qp_str *rest, qp_field *field)
{
    /* Next most common is a length of two bytes, as a node has. */
    const unsigned char *start = (const unsigned char *)rest->data;
    if (rest->size > 2 && start[0] >= 8 && (start[0] & 0x87) == QP_WIRE_BYTES && start[1] >= 0x80 &&
        start[2] < 0x80) {
        size_t length = (start[1] & 0x7fU) | (size_t)start[2] << 7;
        if (length > rest->size - 3)
            return false;
        *field = (qp_field){ start[0] >> 3,
                             QP_WIRE_BYTES,
                             0,
                             { rest->data + 3, length },
                             qp_str_head(*rest, 3 + length) };
        *rest = qp_str_from(*rest, 3 + length);
        return true;
    }
    qp_str after = *rest;
    uint64_t tag, value = 0, size = 0;
    if (!qp_wire_varint(&after, &tag) || tag < 8 || tag > UINT32_MAX)
        return false;
    qp_wire_type type = (qp_wire_type)(tag & 7);
    if (type == QP_WIRE_BYTES || type == QP_WIRE_VARINT) {
        if (!qp_wire_varint(&after, type == QP_WIRE_BYTES ? &size : &value) || size > after.size)
            return false;
    } else if (type == QP_WIRE_FIXED32 || type == QP_WIRE_FIXED64) {
        size = type == QP_WIRE_FIXED32 ? 4 : 8;
        if (size > after.size)
            return false;
        value = size == 4 ? qp_little_endian(after.data, 4) : qp_little_endian(after.data, 8);
    } else {
        return false;
    }
    size_t whole = rest->size - after.size + size;
    *field = (qp_field){ (uint32_t)(tag >> 3), type, value,
                         qp_str_head(after, type == QP_WIRE_BYTES ? size : 0),
                         qp_str_head(*rest, whole) };
    *rest = qp_str_from(*rest, whole);
    return true;
}

qp_field qp_wire_find(qp_str message, uint32_t number)
{
    qp_field field, found = { 0 };
    while (qp_wire_next(&message, &field))
        if (field.number == number)
            found = field;
    return found;
}

static bool take_packed(qp_repeated *repeated, uint64_t *value)
{
    if (repeated->type == QP_WIRE_VARINT)
        return qp_wire_varint(&repeated->packed, value);
    size_t size = repeated->type == QP_WIRE_FIXED32 ? 4 : 8;
    if (repeated->packed.size < size)
        return false;
    *value = qp_little_endian(repeated->packed.data, size);
    repeated->packed = qp_str_from(repeated->packed, size);
    return true;
}

bool qp_repeated_next(qp_repeated *repeated, uint64_t *value)
{
    while (!take_packed(repeated, value)) {
        qp_field field;
        if (!qp_wire_next(&repeated->rest, &field))
            return false;
        if (field.number != repeated->number)
            continue;
        if (field.type == repeated->type) {
            *value = field.value;
            break;
        }
        repeated->packed = field.bytes;
    }
    return true;
}

static void put(qp_ctx *ctx, qp_buffer *out, uint64_t value)
{
    qp_reserve(ctx, out, qp_varint_size(value));
    out->count = (size_t)(qp_varint_write(out->items + out->count, value) - out->items);
}

void qp_put_varint(qp_ctx *ctx, qp_buffer *out, uint32_t number, uint64_t value)
{
    put(ctx, out, (uint64_t)number << 3 | QP_WIRE_VARINT);
    put(ctx, out, value);
}

void qp_put_float(qp_ctx *ctx, qp_buffer *out, uint32_t number, float value)
{
    put(ctx, out, (uint64_t)number << 3 | QP_WIRE_FIXED32);
    qp_buffer_add(ctx, out, (qp_str){ (const char *)&value, sizeof value });
}

void qp_put_head(qp_ctx *ctx, qp_buffer *out, uint32_t number, size_t size)
{
    put(ctx, out, (uint64_t)number << 3 | QP_WIRE_BYTES);
    put(ctx, out, size);
}

void qp_put_bytes(qp_ctx *ctx, qp_buffer *out, uint32_t number, qp_str bytes)
{
    qp_put_head(ctx, out, number, bytes.size);
    qp_buffer_add(ctx, out, bytes);
}
