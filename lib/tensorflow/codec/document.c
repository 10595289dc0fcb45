#include "lib/tensorflow/codec/document.h"

#include "lib/base/unicode.h"
#include "lib/tensorflow/codec/fields.h"
#include "lib/tensorflow/codec/text/text_read.h"
#include "lib/tensorflow/codec/text/text_write.h"
#include "lib/tensorflow/graph/names.h"
#include "proto/meta_graph.pb-c.h"

#include <inttypes.h>

#define SEND_A_MODEL                                                                               \
    QP_ADVICE("Send a GraphDef, a MetaGraphDef, or an archive of a SavedModel or a checkpoint")

enum { SAMPLE_SIZE = 64 << 10 };

static const qp_message_type *const message_types[] = {
    [QP_CONTAINER_GRAPHDEF] = &tensorflow__graph_def__descriptor,
    [QP_CONTAINER_METAGRAPH] = &tensorflow__meta_graph_def__descriptor,
    [QP_CONTAINER_SAVEDMODEL] = &tensorflow__saved_model__descriptor,
};

static qp_str sample_of(qp_str bytes)
{
    return qp_str_head(bytes, bytes.size < SAMPLE_SIZE ? bytes.size : SAMPLE_SIZE);
}

/* The content of the first field with this number, even if the message ends in the middle of it. */
static qp_str first_of(qp_str message, uint32_t number)
{
    qp_field field;
    if (qp_wire_next_of(&message, number, &field))
        return field.bytes;
    uint64_t tag, size;
    bool cut = qp_wire_varint(&message, &tag) && tag == (number << 3 | QP_WIRE_BYTES) &&
               qp_wire_varint(&message, &size);
    return cut ? message : (qp_str){ 0 };
}

/* Where a node has its op, a MetaInfoDef has a list of ops and a function has nothing. */
static bool starts_with_node(qp_str graph_def)
{
    qp_str op = first_of(first_of(graph_def, QP_GRAPH_NODE), QP_NODE_OP);
    return qp_is_op_name(op);
}

/* QP_CONTAINER_SAME if no node is where any of them has its first. */
static qp_container binary_container(qp_str bytes)
{
    qp_str second = first_of(bytes, QP_META_GRAPH);
    if (starts_with_node(bytes))
        return QP_CONTAINER_GRAPHDEF;
    if (starts_with_node(second))
        return QP_CONTAINER_METAGRAPH;
    if (starts_with_node(first_of(second, QP_META_GRAPH)) ||
        qp_str_starts(bytes, QP_STR("\x08\x01")))
        return QP_CONTAINER_SAVEDMODEL;
    qp_str first_op = first_of(first_of(first_of(bytes, QP_META_INFO), QP_INFO_OP_LIST), 1);
    return first_op.size ? QP_CONTAINER_METAGRAPH : QP_CONTAINER_SAME;
}

/* QP_CONTAINER_SAME if the first field is none of theirs. */
static qp_container text_container(qp_str text)
{
    for (qp_container c = QP_CONTAINER_GRAPHDEF; c <= QP_CONTAINER_SAVEDMODEL; c++)
        if (qp_text_starts_as(message_types[c], text))
            return c;
    return QP_CONTAINER_SAME;
}

bool qp_document_is_likely(qp_ctx *ctx, qp_str bytes)
{
    qp_str text = qp_to_utf8(ctx, sample_of(bytes));
    if (text_container(text))
        return true;
    return qp_has_control_bytes(text) && binary_container(bytes);
}

void qp_refuse_as_no_model(qp_ctx *ctx, const char *content)
{
    qp_fail_with_remedy(ctx, QP_ERR_INVALID_MODEL, SEND_A_MODEL,
                        "the input is not a TensorFlow model: it is %s", content);
}

/* A parser's error helps only with text that was meant to be a model. */
static bool mentions_nodes(qp_str text, qp_container container)
{
    if (container)
        return container > QP_CONTAINER_GRAPHDEF || qp_str_contains(text, QP_STR("node"));
    return qp_str_contains(text, QP_STR("name:")) && qp_str_contains(text, QP_STR("op:"));
}

qp_document qp_document_read(qp_ctx *ctx, qp_str bytes)
{
    qp_str text = qp_require_utf8(ctx, bytes, QP_ERR_INVALID_MODEL, "the model");
    if (qp_str_trim(sample_of(text)).size == 0 && text.size <= SAMPLE_SIZE)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_MODEL, SEND_A_MODEL, "the model is empty");
    qp_container container = text_container(text);
    bool is_text = container || !qp_has_control_bytes(sample_of(text));
    if (is_text && !mentions_nodes(text, container))
        qp_refuse_as_no_model(ctx, "text with no graph in it");
    if (!is_text)
        container = binary_container(bytes);
    if (!container)
        container = QP_CONTAINER_GRAPHDEF;
    if (is_text)
        return (qp_document){ container, QP_ENCODING_TEXT,
                              qp_text_read(ctx, message_types[container], text) };
    qp_schema_check(ctx, message_types[container], bytes);
    return (qp_document){ container, QP_ENCODING_BINARY, bytes };
}

qp_rope qp_document_write(qp_ctx *ctx, qp_rope *wire, qp_container container, qp_encoding encoding)
{
    if (wire->size > INT32_MAX)
        qp_fail_with_remedy(
            ctx, QP_ERR_LIMIT_EXCEEDED,
            QP_ADVICE("Cut the model with the options inputs and outputs"),
            "the result has %" PRIu64
            " bytes, past protobuf's limit of 2 GiB, so TensorFlow could not read it",
            wire->size);
    if (encoding != QP_ENCODING_TEXT)
        return *wire;
    qp_strs pieces = qp_rope_pieces(ctx, wire);
    return qp_text_write(ctx, message_types[container],
                         qp_str_join(ctx, pieces.items, pieces.count));
}
