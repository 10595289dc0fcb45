#include "lib/tensorflow/codec/model.h"

#include "lib/formats/identify.h"
#include "lib/options/ends.h"
#include "lib/tensorflow/codec/checkpoint/checkpoint.h"
#include "lib/tensorflow/codec/document.h"
#include "lib/tensorflow/codec/meta_graph.h"
#include "lib/tensorflow/codec/saved_model.h"
#include "lib/tensorflow/codec/signature.h"

/* Finds the document among the upload's files and archives. `location` tells where it was. */
static qp_file find_document(qp_ctx *ctx, qp_upload upload, qp_location *location)
{
    for (;;) {
        qp_upload_open(ctx, &upload);
        qp_identity found = qp_identify(ctx, &upload);
        if (found.advice)
            qp_refuse_format(ctx, found.file.path, found.name, found.advice);
        if (upload.bytes.data && found.name)
            qp_refuse_as_no_model(ctx, found.name);
        if (upload.bytes.data)
            return (qp_file){ upload.path, upload.bytes };
        qp_location inner = qp_locate_model(ctx, upload.files);
        /* A packed graph may lie beside its checkpoint. */
        if (inner.index || !location->index)
            *location = inner;
        qp_upload_choose(ctx, &upload, inner.graph);
    }
}

static void read_bytes(qp_ctx *ctx, void *argument)
{
    qp_document *document = argument;
    *document = qp_document_read(ctx, document->wire);
}

/* An offset or a line is of no use without the file that it counts in. */
static qp_document read_document(qp_ctx *ctx, const qp_file *file)
{
    qp_refuse_lone_index(ctx, file);
    qp_document document = { .wire = file->bytes };
    if (qp_try(ctx, read_bytes, &document) == QP_OK)
        return document;
    qp_error error = ctx->error;
    if (error.code == QP_ERR_INVALID_MODEL && file->path.size)
        qp_fail(ctx, error.code, "\"%.*s\": %s", QP_SHOW(file->path), error.message);
    qp_fail(ctx, error.code, "%s", error.message);
}

qp_model qp_model_read(qp_ctx *ctx, const qp_model_request *source)
{
    qp_location location = { 0 };
    qp_file file = find_document(ctx, source->upload, &location);
    qp_document document = read_document(ctx, &file);
    qp_envelope *envelope = qp_new(ctx, qp_envelope);
    qp_model model = { .container = document.container, document.encoding, envelope };
    bool is_saved_model = document.container == QP_CONTAINER_SAVEDMODEL;

    if (document.container == QP_CONTAINER_GRAPHDEF) {
        model.graph = qp_graph_def_read(ctx, document.wire, &envelope->extras);
    } else {
        envelope->meta_graph = is_saved_model
                                   ? qp_saved_model_choose(ctx, document.wire, source->tags)
                                   : document.wire;
        model.graph = qp_meta_graph_read(ctx, envelope);
    }
    qp_signature_choose(ctx, model.graph, envelope->meta_graph, source->signature,
                        is_saved_model && source->needs_signature);
    model.graph->checkpoint = qp_checkpoint_open(ctx, location.files, location.index);

    if (is_saved_model)
        qp_saved_model_find_assets(ctx, model.graph, envelope->meta_graph, &location);
    if (is_saved_model && location.graph)
        qp_saved_model_keep_files(ctx, envelope, &location);
    if (!is_saved_model && location.index)
        model.container = QP_CONTAINER_CHECKPOINT;
    if (!is_saved_model && source->tags.size)
        qp_warn_with_remedy(ctx, "option_ignored",
                            QP_STR("only a SavedModel has tags to choose by"),
                            qp_remedy_choose(ctx, "tags", (qp_strs){ 0 }));
    return model;
}

static qp_rope write_file(qp_ctx *ctx, const qp_model *model, qp_container container,
                          qp_encoding encoding)
{
    qp_rope message = container == QP_CONTAINER_GRAPHDEF
                          ? qp_graph_def_write(ctx, model->graph, &model->envelope->extras)
                          : qp_meta_graph_write(ctx, model->graph, model->envelope);
    return qp_document_write(ctx, &message, container, encoding);
}

qp_written qp_model_write(qp_ctx *ctx, const qp_model *model, qp_container container,
                          qp_encoding encoding)
{
    static const char *const suffixes[][2] = {
        [QP_CONTAINER_GRAPHDEF] = { ".pb", ".pbtxt" },
        [QP_CONTAINER_METAGRAPH] = { ".meta", ".meta.pbtxt" },
        [QP_CONTAINER_SAVEDMODEL] = { ".tar.gz", ".tar.gz" },
    };
    qp_written written = { .suffix = suffixes[container][encoding == QP_ENCODING_TEXT] };
    qp_rope rope;
    if (container == QP_CONTAINER_SAVEDMODEL) {
        qp_members members = qp_saved_model_write(ctx, model, encoding);
        QP_EACH (member, members)
            written.unpacked_size += member->content.size;
        written.tags = qp_saved_model_tags(ctx, model->envelope);
        rope = qp_pack(ctx, members);
    } else {
        rope = write_file(ctx, model, container, encoding);
        written.unpacked_size = rope.size;
    }
    written.size = rope.size;
    qp_strs pieces = qp_rope_pieces(ctx, &rope);
    QP_EACH (piece, pieces)
        qp_push(ctx, &written.pieces, (qp_bytes){ (const uint8_t *)piece->data, piece->size });
    return written;
}
