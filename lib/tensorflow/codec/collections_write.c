#include "lib/tensorflow/codec/collections_write.h"

#include "lib/tensorflow/codec/contexts_write.h"
#include "lib/tensorflow/codec/fields.h"

enum { NODE_LIST = 1, BYTES_LIST = 2, LIST_VALUE = 1 };
enum { VARIABLE_NAME = 1 };

/* A collection of messages that name nodes. Each mask has a bit for each field number. */
typedef struct message_kind {
    const char *collection;
    unsigned needed;   /* without such a node the message is dropped */
    unsigned optional; /* without such a node the field is */
    bool is_variable;
} message_kind;

#define VARIABLE_DEF 1 << 1 | 1 << 2 | 1 << 3, 1 << 6, true

static const message_kind message_kinds[] = {
    { "variables", VARIABLE_DEF },
    { "trainable_variables", VARIABLE_DEF },
    { "local_variables", VARIABLE_DEF },
    { "model_variables", VARIABLE_DEF },
    { "moving_average_variables", VARIABLE_DEF },
    { "metric_variables", VARIABLE_DEF },
    { "global_step", VARIABLE_DEF },
    { "savers", 1 << 1 | 1 << 2 | 1 << 3, 0, false },
    { "queue_runners", 1 << 1 | 1 << 2 | 1 << 3 | 1 << 4, 0, false },
};

void qp_collection_read(qp_ctx *ctx, qp_graph *graph, qp_str entry)
{
    qp_str def = qp_wire_bytes(entry, QP_ENTRY_VALUE), rest = def;
    qp_collection *collection =
        qp_graph_add_collection(ctx, graph, qp_wire_bytes(entry, QP_ENTRY_KEY), 0);
    collection->values.count = 0;
    qp_field list;
    if (qp_wire_next(&rest, &list) && rest.size == 0 && list.number <= BYTES_LIST) {
        collection->kind = list.number == NODE_LIST ? QP_COLLECTION_NODES : QP_COLLECTION_BYTES;
        QP_EACH_FIELD (value, list.bytes, LIST_VALUE)
            qp_push(ctx, &collection->values, value.bytes);
    } else {
        collection->kind = QP_COLLECTION_OTHER;
        qp_push(ctx, &collection->values, def);
    }
}

/* Appends an entry of `collection_def`. */
static void write_collection(qp_ctx *ctx, qp_rope *out, const qp_collection *collection)
{
    qp_rope list = { 0 }, def = { 0 }, entry = { 0 };
    QP_EACH (value, collection->values) {
        if (collection->kind == QP_COLLECTION_OTHER)
            qp_rope_add(ctx, &def, *value);
        else
            qp_rope_add_field(ctx, &list, LIST_VALUE, *value);
    }
    if (collection->kind != QP_COLLECTION_OTHER)
        qp_rope_nest(ctx, &def, collection->kind == QP_COLLECTION_NODES ? NODE_LIST : BYTES_LIST,
                     &list);
    qp_rope_add_field(ctx, &entry, QP_ENTRY_KEY, collection->name);
    qp_rope_nest(ctx, &entry, QP_ENTRY_VALUE, &def);
    qp_rope_nest(ctx, out, QP_META_COLLECTION, &entry);
}

/* Empty if the message is to be dropped. */
static qp_str update_message(qp_ctx *ctx, const qp_graph *graph, const message_kind *kind,
                             qp_str message)
{
    qp_str rest = message, stale = { 0 };
    for (qp_field field; qp_wire_next(&rest, &field);) {
        unsigned bit = field.number < 32 && field.bytes.size ? 1U << field.number : 0;
        if (!(bit & (kind->needed | kind->optional)))
            continue;
        const qp_node *node = qp_graph_find_tensor(graph, field.bytes).node;
        bool frozen = node && kind->is_variable && field.number == VARIABLE_NAME &&
                      !qp_has_trait(node, QP_VARIABLE) && node->op != QP_OP_UNKNOWN;
        if (frozen || (!node && (bit & kind->needed)))
            return (qp_str){ 0 };
        if (!node)
            stale = field.whole;
    }
    if (stale.size == 0)
        return message;
    size_t before = (size_t)(stale.data - message.data);
    return qp_concat(ctx, qp_str_head(message, before), qp_str_from(message, before + stale.size));
}

static qp_strs update_values(qp_ctx *ctx, const qp_graph *graph, const qp_collection *collection)
{
    qp_strs kept = { 0 };
    if (collection->kind == QP_COLLECTION_NODES) {
        QP_EACH (name, collection->values)
            if (qp_graph_find_tensor(graph, *name).node)
                qp_push(ctx, &kept, *name);
        return kept;
    }
    for (size_t i = 0; i < QP_LENGTH(message_kinds) && graph->lost_names; i++) {
        if (!qp_str_is(collection->name, message_kinds[i].collection))
            continue;
        size_t old = collection->values.count - collection->fresh;
        QP_EACH (message, collection->values) {
            qp_str updated = (size_t)(message - collection->values.items) < old
                                 ? update_message(ctx, graph, &message_kinds[i], *message)
                                 : *message;
            if (updated.size)
                qp_push(ctx, &kept, updated);
        }
        return kept;
    }
    return collection->values;
}

void qp_collections_write(qp_ctx *ctx, qp_rope *out, const qp_graph *graph)
{
    qp_collection contexts[QP_CONTEXT_KINDS];
    qp_contexts_update(ctx, graph, contexts);
    QP_EACH (original, graph->collections) {
        qp_collection updated = **original;
        if (qp_contexts_include(&updated))
            continue;
        if (updated.kind != QP_COLLECTION_OTHER)
            updated.values = update_values(ctx, graph, *original);
        if (updated.values.count)
            write_collection(ctx, out, &updated);
    }
    for (int kind = 0; kind < QP_CONTEXT_KINDS; kind++)
        if (contexts[kind].values.count)
            write_collection(ctx, out, &contexts[kind]);
}
