#include "daemon/base/pieces.h"

#include <string.h>

uint64_t qd_pieces_size(const qp_bytes *pieces, size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    return size;
}

qp_bytes qd_pieces_take(qd_piece_reader *reader, size_t most)
{
    while (reader->count > 0 && reader->offset == reader->pieces->size)
        *reader = (qd_piece_reader){ reader->pieces + 1, reader->count - 1, 0 };
    if (reader->count == 0)
        return (qp_bytes){ 0 };
    size_t left = reader->pieces->size - reader->offset;
    qp_bytes taken = { reader->pieces->data + reader->offset, left < most ? left : most };
    reader->offset += taken.size;
    return taken;
}

size_t qd_pieces_read(qd_piece_reader *reader, void *out, size_t room)
{
    size_t filled = 0;
    for (qp_bytes next; (next = qd_pieces_take(reader, room - filled)).size > 0;) {
        memcpy((char *)out + filled, next.data, next.size);
        filled += next.size;
    }
    return filled;
}
