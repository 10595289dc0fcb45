/* The protobuf wire format, one field at a time. Reading allocates nothing and never recurses. */
#ifndef QP_BASE_WIRE_H
#define QP_BASE_WIRE_H

#include "lib/base/vec.h"

typedef enum qp_wire_type {
    QP_WIRE_VARINT = 0,
    QP_WIRE_FIXED64 = 1,
    QP_WIRE_BYTES = 2,
    QP_WIRE_FIXED32 = 5,
} qp_wire_type;

enum { QP_VARINT_MOST = 10 };

typedef struct qp_field {
    uint32_t number;
    qp_wire_type type;
    uint64_t value; /* of a varint or a fixed-size field */
    qp_str bytes;   /* of a length-delimited field; else empty */
    qp_str whole;   /* the field with its tag */
} qp_field;

static inline bool qp_wire_varint(qp_str *rest, uint64_t *value)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < rest->size && i < QP_VARINT_MOST; i++) {
        unsigned char byte = (unsigned char)rest->data[i];
        sum |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            *value = sum;
            *rest = qp_str_from(*rest, i + 1);
            return true;
        }
    }
    return false;
}

bool qp_wire_next_in_general(qp_str *rest, qp_field *field);

/* Takes the next field off `rest`. False at the end, and at a malformed field, which it leaves in
 * `rest`: a message was whole if `rest` ends up empty.
 *
 * Every field of a model passes through here several times, and nearly all have a tag and a value
 * or length of one byte each. */
__attribute__((always_inline)) static inline bool qp_wire_next(qp_str *rest, qp_field *field)
{
    if (rest->size < 2)
        return false;
    unsigned tag = (unsigned char)rest->data[0], value = (unsigned char)rest->data[1];
    size_t size = tag & QP_WIRE_BYTES ? value : 0;
    if (tag >= 8 && !(tag & 0x85) && value < 0x80 && size <= rest->size - 2) {
        *field = (qp_field){ tag >> 3,
                             (qp_wire_type)(tag & 7),
                             value - size,
                             { rest->data + 2, size },
                             qp_str_head(*rest, 2 + size) };
        *rest = (qp_str){ rest->data + 2 + size, rest->size - 2 - size };
        return true;
    }
    /* Copies, so that the caller's own can stay in registers. */
    qp_str after = *rest;
    qp_field found;
    if (!qp_wire_next_in_general(&after, &found))
        return false;
    *rest = after;
    *field = found;
    return true;
}

/* The last field with this number, as protobuf reads a singular one. All zeroes if there is none.
 */
qp_field qp_wire_find(qp_str message, uint32_t number);

/* Takes the values of a repeated number field one by one, packed or not. */
typedef struct qp_repeated {
    qp_str rest; /* the message */
    uint32_t number;
    qp_wire_type type; /* of one value */
    qp_str packed;
} qp_repeated;

bool qp_repeated_next(qp_repeated *repeated, uint64_t *value);

/* An unsigned number of at most 8 bytes, at any alignment. */
static inline uint64_t qp_little_endian(const char *bytes, size_t width)
{
    uint64_t number = 0;
    memcpy(&number, bytes, width);
    return number;
}

static inline float qp_float_of_bits(uint64_t bits)
{
    uint32_t low = (uint32_t)bits;
    float value;
    memcpy(&value, &low, sizeof value);
    return value;
}

static inline size_t qp_varint_size(uint64_t value)
{
    return (size_t)(63 - __builtin_clzll(value | 1)) / 7 + 1;
}

/* The size of a length-delimited field whose content has this size. */
static inline size_t qp_field_size(uint32_t number, size_t size)
{
    return qp_varint_size((uint64_t)number << 3) + qp_varint_size(size) + size;
}

/* Writes a varint into memory that has room for it, and returns the end. */
static inline char *qp_varint_write(char *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    return out;
}

/* Each appends a field. qp_put_head writes the tag and length of one whose content follows. */
void qp_put_varint(qp_ctx *ctx, qp_buffer *out, uint32_t number, uint64_t value);
void qp_put_float(qp_ctx *ctx, qp_buffer *out, uint32_t number, float value);
void qp_put_head(qp_ctx *ctx, qp_buffer *out, uint32_t number, size_t size);
void qp_put_bytes(qp_ctx *ctx, qp_buffer *out, uint32_t number, qp_str bytes);

enum { QP_ENTRY_KEY = 1, QP_ENTRY_VALUE };

/* Declares `field` as each field of a message that has this number. */
#define QP_EACH_FIELD(field, message, wanted)                                                      \
    for (qp_field field, field##_rest = { .bytes = (message) };                                    \
         qp_wire_next_of(&field##_rest.bytes, wanted, &(field));)

static inline bool qp_wire_next_of(qp_str *rest, uint32_t number, qp_field *field)
{
    while (qp_wire_next(rest, field))
        if (field->number == number)
            return true;
    return false;
}

static inline qp_str qp_wire_bytes(qp_str message, uint32_t number)
{
    return qp_wire_find(message, number).bytes;
}

#endif
