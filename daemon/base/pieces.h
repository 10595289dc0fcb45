/* Bytes that lie in several places, like an array of iovec. The library gives a model that way, and
 * it is written, hashed and sent without being joined. */
#ifndef QD_BASE_PIECES_H
#define QD_BASE_PIECES_H

#include "lib/qp.h"

/* Initializes a qp_bytes with a string literal. */
// clang-format off
#define QD_BYTES(literal) { (const uint8_t *)(literal), sizeof(literal) - 1 }
// clang-format on

uint64_t qd_pieces_size(const qp_bytes *pieces, size_t count);

/* Reads pieces as one stream. It has reached the end when `count` is 0. */
typedef struct qd_piece_reader {
    const qp_bytes *pieces; /* those that are left */
    size_t count;
    size_t offset; /* in the first of them */
} qd_piece_reader;

/* The next bytes, up to `most` and the end of their piece, where they lie. Empty at the end. */
qp_bytes qd_pieces_take(qd_piece_reader *reader, size_t most);

/* Fills `out` unless the pieces end first, and returns how many bytes it copied. */
size_t qd_pieces_read(qd_piece_reader *reader, void *out, size_t room);

#endif
