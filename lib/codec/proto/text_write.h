/* Protobuf's wire format to its text format, by the descriptors. */
#ifndef QP_CODEC_PROTO_TEXT_WRITE_H
#define QP_CODEC_PROTO_TEXT_WRITE_H

#include "lib/codec/proto/rope.h"
#include "lib/codec/proto/schema.h"

/* Fails on a field that proto/ lacks, which text could not name. */
qp_rope qp_text_write(qp_ctx *ctx, const qp_message_type *type, qp_str message);

#endif
