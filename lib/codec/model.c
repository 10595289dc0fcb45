#include "lib/codec/model.h"

#include "lib/codec/document.h"
#include "lib/codec/meta_graph.h"
#include "lib/codec/signature.h"

qp_model qp_model_read(qp_ctx *ctx, const qp_source *source)
{
    qp_document document = qp_document_read(ctx, source->bytes);
    qp_model model = { NULL, document.container, document.encoding, qp_new(ctx, qp_envelope) };
    if (model.container == QP_CONTAINER_GRAPHDEF) {
        model.graph = qp_graph_def_read(ctx, document.wire, &model.envelope->extras);
        return model;
    }
    model.envelope->meta_graph = document.wire;
    model.graph = qp_meta_graph_read(ctx, model.envelope);
    qp_signature_choose(ctx, model.graph, document.wire, source->signature, false);
    return model;
}

qp_written qp_model_write(qp_ctx *ctx, const qp_model *model, qp_container container,
                          qp_encoding encoding)
{
    bool bare = container == QP_CONTAINER_GRAPHDEF;
    qp_rope rope = bare ? qp_graph_def_write(ctx, model->graph, &model->envelope->extras)
                        : qp_meta_graph_write(ctx, model->graph, model->envelope);
    rope = qp_document_write(ctx, &rope, container, encoding);
    qp_written written = { .size = rope.size, .suffix = bare ? ".pb" : ".meta" };
    qp_strs pieces = qp_rope_pieces(ctx, &rope);
    QP_EACH (piece, pieces)
        qp_push(ctx, &written.pieces, (qp_bytes){ (const uint8_t *)piece->data, piece->size });
    return written;
}
