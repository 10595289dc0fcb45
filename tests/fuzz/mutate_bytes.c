/* The mutators that know an encoding and nothing of graphs. */
#include "lib/base/wire.h"
#include "lib/formats/pictures/exif.h"
#include "tests/fuzz/mutators.h"

#include <stdlib.h>
#include <zlib.h>

size_t pick(size_t count)
{
    return (size_t)random() % count;
}

static qp_str mutate_within(qp_ctx *ctx, qp_str input, size_t capacity)
{
    char *copy = qp_alloc(ctx, capacity, 1);
    if (input.size)
        memcpy(copy, input.data, input.size);
    return (qp_str){ copy, LLVMFuzzerMutate((uint8_t *)copy, input.size, capacity) };
}

qp_str mutate_bytes(qp_ctx *ctx, qp_str input)
{
    return mutate_within(ctx, input, input.size + 64);
}

qp_str mutate_picture(qp_ctx *ctx, qp_str input)
{
    enum { SIGNATURE_SIZE = 8, OVERHEAD = 12 };
    qp_str changed = mutate_bytes(ctx, input);
    if (!qp_str_starts(changed, QP_STR("\x89PNG")) || pick(20) == 0)
        return changed;
    for (size_t at = SIGNATURE_SIZE, size; at + OVERHEAD <= changed.size; at += size + OVERHEAD) {
        size = qp_number_at(changed, at, 4, true);
        if (size > changed.size - at - OVERHEAD)
            break;
        uint32_t sum =
            __builtin_bswap32((uint32_t)crc32_z(0, (const Bytef *)changed.data + at + 4, size + 4));
        memcpy((char *)changed.data + at + 8 + size, &sum, sizeof sum);
    }
    return changed;
}

static uint64_t telling_number(uint64_t old)
{
    uint64_t power = UINT64_C(1) << pick(64);
    const uint64_t numbers[] = { 0, UINT64_MAX, pick(24), old + 1, old - 1, power, power - 1 };
    return numbers[pick(QP_LENGTH(numbers))];
}

/* A random one of a message's fields. False if the bytes are no message. */
static bool pick_field(qp_str message, qp_field *chosen)
{
    size_t count = 0;
    /* Larger fields have more to change, so they are chosen more often. */
    for (qp_field field; qp_wire_next(&message, &field);) {
        size_t weight = 32 + field.bytes.size;
        if (pick(count += weight) < weight)
            *chosen = field;
    }
    return count > 0 && message.size == 0;
}

static void put_changed(qp_ctx *ctx, qp_buffer *out, qp_field field)
{
    switch (pick(12)) {
    case 0: /* dropped */
        break;
    case 1:
        qp_buffer_add(ctx, out, qp_concat(ctx, field.whole, field.whole));
        break;
    case 2:
        field.number = 1 + (uint32_t)pick(12);
        /* fall through */
    default:
        if (field.type == QP_WIRE_BYTES)
            qp_put_bytes(ctx, out, field.number,
                         (pick(8) ? mutate_fields : mutate_bytes)(ctx, field.bytes));
        else if (field.type == QP_WIRE_VARINT)
            qp_put_varint(ctx, out, field.number, telling_number(field.value));
        else
            qp_put_float(ctx, out, field.number, qp_float_of_bits(telling_number(field.value)));
    }
}

qp_str mutate_fields(qp_ctx *ctx, qp_str input)
{
    qp_field field = { 0 };
    if (!pick_field(input, &field))
        return mutate_bytes(ctx, input);
    size_t start = (size_t)(field.whole.data - input.data);
    qp_buffer out = { 0 };
    qp_buffer_add(ctx, &out, qp_str_head(input, start));
    put_changed(ctx, &out, field);
    qp_buffer_add(ctx, &out, qp_str_from(input, start + field.whole.size));
    return qp_buffer_str(&out);
}

enum { FOOTER_SIZE = 48, TRAILER_SIZE = 5 };

static uint32_t masked_crc32c(qp_str bytes)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes.size; i++) {
        crc ^= (unsigned char)bytes.data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    }
    return (uint32_t)((uint64_t)~crc << 17 | ~crc >> 15) + 0xa282ead8;
}

/* Takes a block's offset and size off `handle`, mends its checksum, and returns the block. */
static qp_str seal_block(qp_str table, qp_str *handle)
{
    uint64_t offset, size;
    if (!qp_wire_varint(handle, &offset) || !qp_wire_varint(handle, &size) || offset > table.size ||
        size > table.size || offset + size + TRAILER_SIZE > table.size)
        return QP_STR("");
    char *block = (char *)table.data + offset;
    uint32_t crc = masked_crc32c((qp_str){ block, size + 1 });
    memcpy(block + size + 1, &crc, sizeof crc);
    return (qp_str){ block, size };
}

qp_str mutate_table(qp_ctx *ctx, qp_str input)
{
    if (input.size < FOOTER_SIZE || pick(20) == 0)
        return mutate_bytes(ctx, input);
    /* A short stretch changes in place, so that the offsets stay right. */
    qp_str table = qp_concat(ctx, input);
    size_t start = pick(table.size - 8), size = 1 + pick(8);
    qp_str stretch = mutate_within(ctx, (qp_str){ table.data + start, size }, size);
    memcpy((char *)table.data + start, stretch.data, stretch.size);

    qp_str footer = qp_str_from(table, table.size - FOOTER_SIZE);
    seal_block(table, &footer);
    qp_str index = seal_block(table, &footer);
    uint64_t shared, unshared, value_size;
    while (qp_wire_varint(&index, &shared) && qp_wire_varint(&index, &unshared) &&
           qp_wire_varint(&index, &value_size) && unshared <= index.size) {
        index = qp_str_from(index, unshared);
        seal_block(table, &index);
    }
    return table;
}
