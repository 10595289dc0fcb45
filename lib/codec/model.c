#include "lib/codec/model.h"

#include "lib/codec/fields.h"
#include "lib/codec/meta_graph.h"
#include "lib/codec/signature.h"

qp_model qp_model_read(qp_ctx *ctx, const qp_source *source)
{
    qp_model model = { .encoding = QP_ENCODING_BINARY, .envelope = qp_new(ctx, qp_envelope) };
    qp_str rest = source->bytes, op = { 0 };
    for (qp_field field; qp_wire_next(&rest, &field);)
        if (field.number == QP_GRAPH_NODE && !op.size)
            op = qp_wire_bytes(field.bytes, QP_NODE_OP);
    if (rest.size)
        qp_fail(ctx, QP_ERR_INVALID_MODEL, "byte %zu: the model is cut short or damaged",
                source->bytes.size - rest.size);
    if (op.size && op.data[0] != '\n') {
        model.container = QP_CONTAINER_GRAPHDEF;
        model.graph = qp_graph_def_read(ctx, source->bytes, &model.envelope->extras);
        return model;
    }
    model.container = QP_CONTAINER_METAGRAPH;
    model.envelope->meta_graph = source->bytes;
    model.graph = qp_meta_graph_read(ctx, model.envelope);
    qp_signature_choose(ctx, model.graph, source->bytes, source->signature, false);
    return model;
}

qp_written qp_model_write(qp_ctx *ctx, const qp_model *model, qp_container container,
                          qp_encoding encoding)
{
    (void)encoding;
    bool bare = container == QP_CONTAINER_GRAPHDEF;
    qp_rope rope = bare ? qp_graph_def_write(ctx, model->graph, &model->envelope->extras)
                        : qp_meta_graph_write(ctx, model->graph, model->envelope);
    qp_written written = { .size = rope.size, .suffix = bare ? ".pb" : ".meta" };
    qp_strs pieces = qp_rope_pieces(ctx, &rope);
    QP_EACH (piece, pieces)
        qp_push(ctx, &written.pieces, (qp_bytes){ (const uint8_t *)piece->data, piece->size });
    return written;
}
