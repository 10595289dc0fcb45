/* Protobuf's wire format to its text format, by the descriptors. */
#ifndef QP_TENSORFLOW_CODEC_TEXT_TEXT_WRITE_H
#define QP_TENSORFLOW_CODEC_TEXT_TEXT_WRITE_H

#include "lib/formats/protobuf/rope.h"
#include "lib/formats/protobuf/schema.h"

/* Fails on a field that proto/ lacks, which text could not name. */
qp_rope qp_text_write(qp_ctx *ctx, const qp_message_type *type, qp_str message);

#endif
