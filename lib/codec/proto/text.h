/* Protobuf's text format to the wire format and back, by the descriptors. */
#ifndef QP_CODEC_PROTO_TEXT_H
#define QP_CODEC_PROTO_TEXT_H

#include "lib/codec/proto/rope.h"
#include "lib/codec/proto/schema.h"

/* Whether UTF-8 text starts with a field of this message. */
bool qp_text_starts_as(const qp_message_type *type, qp_str text);

/* All spellings of a message give the same bytes. Fails with a line and a column. */
qp_str qp_text_read(qp_ctx *ctx, const qp_message_type *type, qp_str text);

/* Fails on a field that proto/ lacks, which text could not name. */
qp_rope qp_text_write(qp_ctx *ctx, const qp_message_type *type, qp_str message);

#endif
