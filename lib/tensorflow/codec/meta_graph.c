#include "lib/tensorflow/codec/meta_graph.h"

#include "lib/tensorflow/codec/collections_write.h"
#include "lib/tensorflow/codec/fields.h"
#include "lib/tensorflow/codec/signature.h"

enum { SAVER_FILENAME = 1, SAVER_SAVE, SAVER_RESTORE, SAVER_MAX_TO_KEEP, SAVER_VERSION = 7 };

/* A message may come in several fields, and is then all of them in a row. */
static qp_str merged(qp_ctx *ctx, qp_str message, uint32_t number)
{
    qp_strs parts = { 0 };
    QP_EACH_FIELD (field, message, number)
        qp_push(ctx, &parts, field.bytes);
    return parts.count == 1 ? parts.items[0] : qp_str_join(ctx, parts.items, parts.count);
}

qp_graph *qp_meta_graph_read(qp_ctx *ctx, qp_envelope *envelope)
{
    qp_str meta = envelope->meta_graph, saver = merged(ctx, meta, QP_META_SAVER);
    qp_graph *graph = qp_graph_def_read(ctx, merged(ctx, meta, QP_META_GRAPH), &envelope->extras);
    graph->op_list = qp_wire_bytes(merged(ctx, meta, QP_META_INFO), QP_INFO_OP_LIST);
    graph->saver =
        (qp_saver_def){ qp_wire_bytes(saver, SAVER_FILENAME), qp_wire_bytes(saver, SAVER_SAVE),
                        qp_wire_bytes(saver, SAVER_RESTORE) };
    graph->has_collections = true;
    QP_EACH_FIELD (entry, meta, QP_META_COLLECTION)
        qp_collection_read(ctx, graph, entry.bytes);
    return graph;
}

static void write_saver(qp_ctx *ctx, qp_rope *out, const qp_graph *graph, qp_str original)
{
    const qp_str names[] = { graph->saver.filename_tensor, graph->saver.save_tensor,
                             graph->saver.restore_op };
    qp_buffer def = { 0 };
    for (uint32_t i = 0; i < QP_LENGTH(names); i++) {
        if (names[i].size == 0)
            continue;
        if (!qp_graph_find_tensor(graph, names[i]).node)
            return;
        qp_put_bytes(ctx, &def, SAVER_FILENAME + i, names[i]);
    }
    if (def.count == 0)
        return;
    if (original.size == 0) {
        qp_put_varint(ctx, &def, SAVER_MAX_TO_KEEP, 5);
        qp_put_varint(ctx, &def, SAVER_VERSION, 2);
    }
    for (qp_field field; qp_wire_next(&original, &field);)
        if (field.number > SAVER_RESTORE)
            qp_buffer_add(ctx, &def, field.whole);
    qp_rope_add_field(ctx, out, QP_META_SAVER, qp_buffer_str(&def));
}

/* Whether one of the fields that follow the collections is still true of the graph. */
static bool still_fits(const qp_graph *graph, const qp_field *field)
{
    switch (field->number) {
    case QP_META_SIGNATURE:
        return qp_signature_fits(graph, qp_wire_bytes(field->bytes, QP_ENTRY_VALUE));
    case QP_META_ASSET:
        return qp_tensor_info_fits(graph, qp_wire_bytes(field->bytes, QP_ASSET_TENSOR));
    case QP_META_OBJECTS:
        return !QP_ANY(function, graph->functions, (*function)->removed);
    default:
        return field->number > QP_META_OBJECTS;
    }
}

qp_rope qp_meta_graph_write(qp_ctx *ctx, const qp_graph *graph, const qp_envelope *envelope)
{
    qp_str meta = envelope->meta_graph;
    qp_rope out = { 0 }, graph_def = qp_graph_def_write(ctx, graph, &envelope->extras);
    /* Its list of ops may lack the new ones: TensorFlow only looks there for defaults. */
    QP_EACH_FIELD (info, meta, QP_META_INFO)
        qp_rope_add(ctx, &out, info.whole);
    qp_rope_nest(ctx, &out, QP_META_GRAPH, &graph_def);
    write_saver(ctx, &out, graph, merged(ctx, meta, QP_META_SAVER));
    qp_collections_write(ctx, &out, graph);
    for (qp_field field; qp_wire_next(&meta, &field);)
        if (still_fits(graph, &field))
            qp_rope_add(ctx, &out, field.whole);
    return out;
}
