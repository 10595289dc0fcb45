/* What protobuf-c's descriptors of the messages in proto/ say about encoded bytes. */
#ifndef QP_FORMATS_PROTOBUF_SCHEMA_H
#define QP_FORMATS_PROTOBUF_SCHEMA_H

#include "lib/base/context.h"
#include "lib/base/wire.h"

#include <protobuf-c/protobuf-c.h>

typedef ProtobufCMessageDescriptor qp_message_type;
typedef ProtobufCFieldDescriptor qp_field_type;
typedef QP_VEC(qp_field) qp_fields;

/* Fails, with the byte offset, unless TensorFlow could parse the bytes as this message; and if they
 * pass the nesting limit. Unknown fields are allowed. */
void qp_schema_check(qp_ctx *ctx, const qp_message_type *type, qp_str bytes);

/* Fails past the job's limit, or past what any thread's stack can hold. */
void qp_nesting_check(qp_ctx *ctx, unsigned depth);

/* Of one value of the field. */
qp_wire_type qp_schema_wire_type(const qp_field_type *type);

/* Whether the message is an entry of a map. */
bool qp_schema_is_entry(const qp_message_type *type);

/* Whether the field says nothing when it is zero or empty. */
bool qp_schema_omits_default(const qp_message_type *owner, const qp_field_type *type);

/* Lists a message's fields by number, and a map's entries by key, and otherwise as they come.
 * Returns whether they already were in that order. */
bool qp_schema_order(qp_ctx *ctx, const qp_message_type *type, qp_str message, qp_fields *fields);

#endif
