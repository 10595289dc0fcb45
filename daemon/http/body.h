/* Reads a reply's sections as one stream of bytes, from first to last. */
#ifndef QD_HTTP_BODY_H
#define QD_HTTP_BODY_H

#include "daemon/base/pieces.h"

/* Part of a body that is sent from where it lies. */
typedef struct qd_section {
    const qp_bytes *pieces; /* borrowed, as are their bytes */
    size_t count;
    bool base64; /* encoded on the way out */
} qd_section;

/* Initializes a section of one piece. */
// clang-format off
#define QD_PLAIN(piece) { .pieces = (piece), .count = 1 }
// clang-format on

enum { QD_MOST_SECTIONS = 5 };

typedef struct qd_body {
    qd_section sections[QD_MOST_SECTIONS];
    size_t count;
    uint64_t size, position; /* in the whole stream */
    size_t section;          /* the one being read */
    qd_piece_reader reader;  /* of that section */
} qd_body;

void qd_body_init(qd_body *body, const qd_section *sections, size_t count);

/* Returns how many bytes it wrote: `room`, or up to 3 fewer inside base64, or what was left. */
size_t qd_body_read(qd_body *body, char *out, size_t room);

#endif
