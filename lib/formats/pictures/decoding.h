/* One picture on its way through a decoder. A decoder neither uses the job's arena nor fails the
 * job, so it runs on any thread, and its library's callbacks jump no further than to it. */
#ifndef QP_FORMATS_PICTURES_DECODING_H
#define QP_FORMATS_PICTURES_DECODING_H

#include "lib/base/context.h"
#include "lib/formats/pictures/resize.h"

typedef struct qp_picture_header {
    qp_picture_size size; /* as it is stored */
    int orientation;      /* EXIF's; 0 for none */
    size_t memory;        /* about what the library takes to decode it */
} qp_picture_header;

typedef struct qp_decoding {
    const qp_ctx *ctx; /* which says when to stop */
    qp_str bytes;
    qp_resizer *resizer; /* gets the rows, as 8-bit RGB; with NULL, only the header is read */

    qp_picture_header header;
    bool lacks_memory;
    char problem[200]; /* after any other failure */
} qp_decoding;

/* Returns whether it succeeded. */
typedef bool qp_decoder(qp_decoding *decoding);

#endif
