/* Protobuf's text format to its wire format, by the descriptors. */
#ifndef QP_TENSORFLOW_CODEC_TEXT_TEXT_READ_H
#define QP_TENSORFLOW_CODEC_TEXT_TEXT_READ_H

#include "lib/formats/protobuf/schema.h"

/* Whether UTF-8 text starts with a field of this message. */
bool qp_text_starts_as(const qp_message_type *type, qp_str text);

/* All ways of writing a message give the same bytes. Fails with a line and a column. */
qp_str qp_text_read(qp_ctx *ctx, const qp_message_type *type, qp_str text);

#endif
