/* One file that holds a GraphDef, a MetaGraphDef or a SavedModel message, told apart by content. */
#ifndef QP_TENSORFLOW_CODEC_DOCUMENT_H
#define QP_TENSORFLOW_CODEC_DOCUMENT_H

#include "lib/formats/protobuf/rope.h"
#include "lib/options/options.h"

typedef struct qp_document {
    qp_container container;
    qp_encoding encoding;
    qp_str wire; /* binary, and checked against its message's descriptor */
} qp_document;

qp_document qp_document_read(qp_ctx *ctx, qp_str bytes);

/* `content` says what the file is instead, such as "a PNG image". */
_Noreturn void qp_refuse_as_no_model(qp_ctx *ctx, const char *content);

/* A quick guess, from the start of a file, that qp_document_read would take it. */
bool qp_document_is_likely(qp_ctx *ctx, qp_str bytes);

/* The file for a binary message. Fails if the message is too large for TensorFlow to read. */
qp_rope qp_document_write(qp_ctx *ctx, qp_rope *wire, qp_container container, qp_encoding encoding);

#endif
