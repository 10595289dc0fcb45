/* Reads a reply's sections as one stream of bytes, from first to last. */
#ifndef QD_HTTP_BODY_H
#define QD_HTTP_BODY_H

#include "daemon/http/request.h"

typedef struct qd_body {
    qd_section sections[QD_MOST_SECTIONS];
    size_t count;
    uint64_t size, position; /* in the whole stream */
    size_t section, piece, offset;
} qd_body;

void qd_body_init(qd_body *body, const qd_section *sections, size_t count);

/* Returns how many bytes it wrote: `room`, or up to 3 fewer inside base64, or what was left. */
size_t qd_body_read(qd_body *body, char *out, size_t room);

#endif
