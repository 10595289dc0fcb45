/* Output as a list of pieces. Long runs are borrowed, and neighbours in memory become one piece;
 * short ones are copied together. All zeroes is an empty rope. */
#ifndef QP_FORMATS_PROTOBUF_ROPE_H
#define QP_FORMATS_PROTOBUF_ROPE_H

#include "lib/base/context.h"
#include "lib/base/wire.h"

enum { QP_ROPE_SHORT = 512 };

typedef struct qp_rope {
    qp_strs pieces;
    uint64_t size;
    qp_str run; /* borrowed last, and not yet among the pieces */
    char *room; /* for copies */
    size_t room_size, room_taken;
} qp_rope;

void qp_rope_copy(qp_ctx *ctx, qp_rope *rope, qp_str bytes);

/* The bytes must last as long as the job. */
void qp_rope_add(qp_ctx *ctx, qp_rope *rope, qp_str bytes);
void qp_rope_add_field(qp_ctx *ctx, qp_rope *rope, uint32_t number, qp_str bytes);

/* Appends another rope as the content of a field. */
void qp_rope_nest(qp_ctx *ctx, qp_rope *rope, uint32_t number, qp_rope *content);

qp_strs qp_rope_pieces(qp_ctx *ctx, qp_rope *rope);

#endif
