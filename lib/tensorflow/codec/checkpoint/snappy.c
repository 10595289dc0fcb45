/* The size comes first. Then each element is new bytes, or a copy of earlier ones. */
#include "lib/tensorflow/codec/checkpoint/snappy.h"

#include "lib/base/wire.h"

enum { LITERAL, NEAR_COPY };
enum { LONG_LITERAL = 60, BEST_RATIO = 22 };

static bool take_number(qp_str *rest, size_t width, uint64_t *number)
{
    if (rest->size < width)
        return false;
    *number = qp_little_endian(rest->data, width);
    *rest = qp_str_from(*rest, width);
    return true;
}

bool qp_snappy_read(qp_ctx *ctx, qp_str packed, qp_str *plain)
{
    static const size_t distance_widths[] = { 0, 1, 2, 4 };
    uint64_t size, done = 0;
    if (!qp_wire_varint(&packed, &size) || size / BEST_RATIO > packed.size)
        return false;
    char *out = qp_alloc_raw(ctx, size);
    for (uint64_t tag, distance; take_number(&packed, 1, &tag);) {
        uint64_t kind = tag & 3, length = tag >> 2;
        if (!take_number(&packed, distance_widths[kind], &distance) ||
            (kind == LITERAL && length >= LONG_LITERAL &&
             !take_number(&packed, length - LONG_LITERAL + 1, &length)))
            return false;
        length = kind == NEAR_COPY ? (length & 7) + 4 : length + 1;
        distance |= kind == NEAR_COPY ? tag >> 5 << 8 : 0;
        if (length > size - done ||
            (kind == LITERAL ? length > packed.size : distance == 0 || distance > done))
            return false;
        /* A copy may overlap what it writes, and then repeats. */
        const char *from = kind == LITERAL ? packed.data : out + done - distance;
        for (uint64_t i = 0; i < length; i++)
            out[done++] = from[i];
        packed = qp_str_from(packed, kind == LITERAL ? length : 0);
    }
    *plain = (qp_str){ out, size };
    return done == size;
}
