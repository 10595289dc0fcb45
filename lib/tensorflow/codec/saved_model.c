#include "lib/tensorflow/codec/saved_model.h"

#include "lib/options/ends.h"
#include "lib/tensorflow/codec/checkpoint/empty.h"
#include "lib/tensorflow/codec/document.h"
#include "lib/tensorflow/codec/endpoints/endpoints.h"
#include "lib/tensorflow/codec/fields.h"
#include "lib/tensorflow/codec/signature.h"

static qp_strs tags_of(qp_ctx *ctx, qp_str meta_graph)
{
    qp_strs tags = { 0 };
    QP_EACH_FIELD (tag, qp_wire_bytes(meta_graph, QP_META_INFO), QP_INFO_TAGS)
        qp_push(ctx, &tags, tag.bytes);
    return tags;
}

static bool includes(qp_ctx *ctx, qp_strs set, qp_strs subset)
{
    QP_EACH (wanted, subset) {
        qp_spend(ctx, set.count);
        if (!QP_ANY(tag, set, qp_str_equal(*tag, *wanted)))
            return false;
    }
    return true;
}

static qp_str join_tags(qp_ctx *ctx, qp_strs tags)
{
    qp_buffer text = { 0 };
    QP_EACH (tag, tags) {
        qp_buffer_add(ctx, &text, (qp_str){ ",", tag != tags.items });
        qp_buffer_add(ctx, &text, *tag);
    }
    return qp_buffer_str(&text);
}

qp_str qp_saved_model_choose(qp_ctx *ctx, qp_str saved_model, qp_str tags)
{
    qp_strs wanted = { 0 }, offered = { 0 };
    for (qp_str rest = tags.size ? tags : QP_STR("serve"), tag; qp_str_split(&rest, ',', &tag);)
        qp_push(ctx, &wanted, qp_str_trim(tag));
    qp_str last = { 0 };
    QP_EACH_FIELD (field, saved_model, QP_SAVED_META_GRAPH) {
        qp_strs its = tags_of(ctx, last = field.bytes);
        if (includes(ctx, its, wanted) && includes(ctx, wanted, its))
            return field.bytes;
        qp_push(ctx, &offered, join_tags(ctx, its));
    }
    if (offered.count == 0)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_MODEL, QP_ADVICE("Export it again"),
                            "the SavedModel holds no graph");
    if (tags.size)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_OPTION, qp_remedy_choose(ctx, "tags", offered),
                            "option tags: the SavedModel has no graph tagged \"%.*s\"; it has %s",
                            QP_SHOW(tags), qp_str_list(ctx, offered).data);
    if (offered.count > 1)
        qp_fail_with_remedy(ctx, QP_ERR_INVALID_OPTION, qp_remedy_choose(ctx, "tags", offered),
                            "the SavedModel has several graphs");
    return last;
}

static void add_asset(qp_ctx *ctx, qp_graph *graph, qp_str def, const qp_location *location)
{
    qp_str tensor = qp_wire_bytes(qp_wire_bytes(def, QP_ASSET_TENSOR), QP_TENSOR_INFO_NAME);
    qp_str path = qp_name_in(ctx, QP_STR("assets"), qp_wire_bytes(def, QP_ASSET_FILENAME));
    qp_str folder = location->graph ? qp_name_scope(location->graph->path) : QP_STR("");
    const qp_file *file =
        qp_files_find(location->files, qp_path_clean(ctx, qp_name_in(ctx, folder, path)));
    bool was_sent = file && !qp_is_pointer(ctx, file->bytes);
    qp_push(ctx, &graph->assets,
            (qp_asset){ tensor, path, was_sent ? file->bytes : (qp_str){ 0 } });
}

void qp_saved_model_find_assets(qp_ctx *ctx, qp_graph *graph, qp_str meta_graph,
                                const qp_location *location)
{
    enum { ANY_LIST = 5, LIST_VALUE = 1, ANY_VALUE = 2 };
    QP_EACH_FIELD (def, meta_graph, QP_META_ASSET)
        add_asset(ctx, graph, def.bytes, location);
    /* 1.x lists them in a collection. */
    const qp_collection *listed = qp_graph_collection(graph, QP_STR("saved_model_assets"));
    if (graph->assets.count == 0 && listed && listed->kind == QP_COLLECTION_OTHER)
        QP_EACH_FIELD (any, qp_wire_bytes(listed->values.items[0], ANY_LIST), LIST_VALUE)
            add_asset(ctx, graph, qp_wire_bytes(any.bytes, ANY_VALUE), location);
}

void qp_saved_model_keep_files(qp_ctx *ctx, qp_envelope *envelope, const qp_location *location)
{
    const qp_str name = QP_STR("assets.extra/");
    qp_str folder = qp_name_in(ctx, qp_name_scope(location->graph->path), name);
    QP_EACH (file, location->files) {
        if (!qp_str_starts(file->path, folder) || !file->bytes.data)
            continue;
        /* Whoever unpacks the result must find nothing outside its folder. */
        qp_str path = qp_str_from(file->path, folder.size - name.size);
        if (!qp_str_contains(path, QP_STR("/../")) && !qp_str_ends(path, QP_STR("/..")))
            qp_push(ctx, &envelope->companions, (qp_file){ path, file->bytes });
    }
}

qp_strs qp_saved_model_tags(qp_ctx *ctx, const qp_envelope *envelope)
{
    qp_strs tags = tags_of(ctx, envelope->meta_graph);
    if (tags.count == 0)
        qp_push(ctx, &tags, QP_STR("serve"));
    return tags;
}

static qp_rope write_message(qp_ctx *ctx, const qp_graph *graph, const qp_envelope *envelope,
                             const qp_endpoints *endpoints)
{
    qp_buffer info = { 0 }, version = { 0 };
    qp_buffer_add(ctx, &info, qp_wire_bytes(envelope->meta_graph, QP_META_INFO));
    if (tags_of(ctx, envelope->meta_graph).count == 0)
        qp_put_bytes(ctx, &info, QP_INFO_TAGS, QP_STR("serve"));
    qp_graph_extras extras = envelope->extras;
    extras.of_library = endpoints->library;
    QP_EACH (field, envelope->extras.of_library)
        qp_push(ctx, &extras.of_library, *field);
    qp_rope meta = { 0 }, graph_def = qp_graph_def_write(ctx, graph, &extras);
    qp_rope_add_field(ctx, &meta, QP_META_INFO, qp_buffer_str(&info));
    qp_rope_nest(ctx, &meta, QP_META_GRAPH, &graph_def);
    qp_signature_write(ctx, &meta, graph, envelope->meta_graph);
    if (endpoints->objects.size)
        qp_rope_add_field(ctx, &meta, QP_META_OBJECTS, endpoints->objects);

    qp_rope message = { 0 };
    qp_put_varint(ctx, &version, QP_SAVED_VERSION, 1);
    qp_rope_add(ctx, &message, qp_buffer_str(&version));
    qp_rope_nest(ctx, &message, QP_SAVED_META_GRAPH, &meta);
    return message;
}

static void add_files(qp_ctx *ctx, qp_members *members, qp_files files)
{
    QP_EACH (file, files) {
        qp_member member = { .path = file->path };
        qp_rope_add(ctx, &member.content, file->bytes);
        qp_push(ctx, members, member);
    }
}

qp_members qp_saved_model_write(qp_ctx *ctx, const qp_model *model, qp_encoding encoding)
{
    const qp_envelope *envelope = model->envelope;
    qp_endpoints endpoints = { 0 };
    if (model->keeps_endpoints)
        endpoints = qp_endpoints_write(ctx, model->graph, envelope->meta_graph);
    qp_rope message = write_message(ctx, model->graph, envelope, &endpoints);
    qp_member document = {
        qp_str_of(encoding == QP_ENCODING_TEXT ? "saved_model.pbtxt" : "saved_model.pb"),
        qp_document_write(ctx, &message, QP_CONTAINER_SAVEDMODEL, encoding),
    };
    qp_members members = { 0 };
    qp_push(ctx, &members, document);
    qp_push(ctx, &members, (qp_member){ .path = QP_STR("variables/") });
    if (endpoints.objects.size)
        add_files(ctx, &members, qp_empty_checkpoint(ctx, QP_STR("variables/variables")));
    add_files(ctx, &members, envelope->companions);
    return members;
}
