/* Field numbers of the messages that several files scan. proto/ has the whole messages. */
#ifndef QP_CODEC_PROTO_FIELDS_H
#define QP_CODEC_PROTO_FIELDS_H

#include "lib/graph/attr.h"

enum { QP_GRAPH_NODE = 1, QP_GRAPH_LIBRARY, QP_GRAPH_VERSIONS = 4 };
enum { QP_LIBRARY_FUNCTION = 1, QP_LIBRARY_GRADIENT, QP_LIBRARY_REGISTERED_GRADIENT };
enum {
    QP_META_INFO = 1,
    QP_META_GRAPH,
    QP_META_SAVER,
    QP_META_COLLECTION,
    QP_META_SIGNATURE,
    QP_META_ASSET,
    QP_META_OBJECTS,
};
enum { QP_INFO_OP_LIST = 2, QP_INFO_TAGS = 4 };
enum { QP_ASSET_TENSOR = 1, QP_ASSET_FILENAME };
enum { QP_SAVED_VERSION = 1, QP_SAVED_META_GRAPH };
enum { QP_SIGNATURE_INPUTS = 1, QP_SIGNATURE_OUTPUTS, QP_SIGNATURE_METHOD, QP_SIGNATURE_DEFAULTS };
enum { QP_TENSOR_INFO_NAME = 1, QP_TENSOR_INFO_DTYPE, QP_TENSOR_INFO_SHAPE };

/* Declares `field` as each field of a message that has this number. */
#define QP_EACH_FIELD(field, message, wanted)                                                      \
    for (qp_field field, field##_rest = { .bytes = (message) };                                    \
         qp_wire_next_of(&field##_rest.bytes, wanted, &(field));)

static inline bool qp_wire_next_of(qp_str *rest, uint32_t number, qp_field *field)
{
    while (qp_wire_next(rest, field))
        if (field->number == number)
            return true;
    return false;
}

static inline qp_str qp_wire_bytes(qp_str message, uint32_t number)
{
    return qp_wire_find(message, number).bytes;
}

#endif
