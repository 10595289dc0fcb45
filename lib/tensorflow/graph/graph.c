#include "lib/tensorflow/graph/graph.h"

#include <inttypes.h>

#include "lib/base/map.h"

/* The table of names uses linear probing. A probe reads only hashes until one is equal. A renamed
 * node's old place needs no clearing, since its name no longer matches. */

static uint32_t hash_of(const qp_name_table *table, qp_str name)
{
    return qp_hash(table->seed, name) | 1;
}

static size_t first_place(const qp_name_table *table, uint32_t hash)
{
    return (size_t)((uint64_t)hash * table->size >> 32);
}

static size_t next_place(const qp_name_table *table, size_t place)
{
    return place + 1 == table->size ? 0 : place + 1;
}

/* The name's place, or the free one that it would take. */
static size_t find_place(const qp_name_table *table, qp_str name, uint32_t hash)
{
    size_t place = first_place(table, hash);
    while (table->hashes[place] &&
           !(table->hashes[place] == hash && qp_str_equal(table->nodes[place]->name, name)))
        place = next_place(table, place);
    return place;
}

/* Makes room for this many more names. */
static void reserve_names(qp_ctx *ctx, qp_name_table *table, size_t more)
{
    /* At most three quarters of the places are taken. */
    size_t needed = (table->count + more) / 3 * 4 + 4;
    if (needed <= table->size)
        return;
    qp_name_table grown = { .count = table->count,
                            .size = needed > 2 * table->size ? needed : 2 * table->size };
    grown.hashes = qp_new_array(ctx, uint32_t, grown.size);
    grown.nodes = qp_alloc_raw(ctx, grown.size * sizeof(qp_node *));
    grown.seed = table->size ? table->seed : qp_hash_seed(grown.hashes);
    for (size_t old = 0; old < table->size; old++) {
        if (!table->hashes[old])
            continue;
        size_t place = first_place(&grown, table->hashes[old]);
        while (grown.hashes[place])
            place = next_place(&grown, place);
        grown.hashes[place] = table->hashes[old];
        grown.nodes[place] = table->nodes[old];
    }
    qp_release(ctx, table->hashes, table->size * sizeof(uint32_t));
    qp_release(ctx, table->nodes, table->size * sizeof(qp_node *));
    *table = grown;
}

/* The node that has this name, or had it when it was removed; NULL if there is none. */
static qp_node *find_name(const qp_name_table *table, qp_str name)
{
    if (table->count == 0)
        return NULL;
    size_t place = find_place(table, name, hash_of(table, name));
    return table->hashes[place] ? table->nodes[place] : NULL;
}

/* Gives a node this name. False if a node that is not removed has it. */
static bool add_name(qp_ctx *ctx, qp_name_table *table, qp_node *node, qp_str name)
{
    reserve_names(ctx, table, 1);
    uint32_t hash = hash_of(table, name);
    size_t place = find_place(table, name, hash);
    if (table->hashes[place] && !table->nodes[place]->removed)
        return false;
    table->count += !table->hashes[place];
    table->hashes[place] = hash;
    table->nodes[place] = node;
    node->name = name;
    return true;
}

qp_graph *qp_graph_new(qp_ctx *ctx)
{
    qp_graph *graph = qp_new(ctx, qp_graph);
    qp_map_reserve(ctx, &graph->ops_by_name, QP_OP_COUNT);
    for (const qp_op_info *info = qp_op_table + 1; info < qp_op_table + QP_OP_COUNT; info++)
        *qp_map_slot(ctx, &graph->ops_by_name, info->name) = (void *)info;
    return graph;
}

qp_op qp_graph_op(const qp_graph *graph, qp_str op_name)
{
    const qp_op_info *info = qp_map_get(&graph->ops_by_name, op_name);
    return info ? (qp_op)(info - qp_op_table) : QP_OP_UNKNOWN;
}

qp_node *qp_graph_find(const qp_graph *graph, qp_str name)
{
    qp_node *node = find_name(&graph->by_name, name);
    return node && !node->removed ? node : NULL;
}

qp_tensor qp_graph_find_tensor(const qp_graph *graph, qp_str tensor_name)
{
    qp_tensor tensor;
    tensor.node = qp_graph_find(graph, qp_name_split(tensor_name, &tensor.port));
    return tensor;
}

qp_str qp_graph_free_name(qp_ctx *ctx, qp_graph *graph, qp_str name)
{
    if (!qp_graph_find(graph, name))
        return name;
    void **slot = qp_map_slot(ctx, &graph->next_counters, name);
    if (!*slot)
        *slot = qp_new(ctx, size_t);
    for (size_t *counter = *slot;;) {
        qp_str counted = qp_concat(ctx, name, qp_format(ctx, "_%zu", ++*counter));
        if (!qp_graph_find(graph, counted))
            return counted;
    }
}

const qp_binding *qp_graph_find_binding(qp_ctx *ctx, const qp_graph *graph, qp_bindings bindings,
                                        qp_str key)
{
    qp_spend(ctx, bindings.count);
    QP_EACH (binding, bindings)
        if (qp_str_equal(binding->key, key) && !qp_graph_find(graph, key))
            return binding;
    return NULL;
}

qp_shape qp_graph_shape(const qp_graph *graph, qp_shape written)
{
    enum { FIRST_WITH_SCALARS = 22 }; /* GraphDef version */
    return written.rank == 0 && graph->producer < FIRST_WITH_SCALARS ? QP_UNKNOWN_SHAPE : written;
}

void qp_graph_reserve(qp_ctx *ctx, qp_graph *graph, size_t more)
{
    qp_reserve(ctx, &graph->nodes, more);
    reserve_names(ctx, &graph->by_name, more);
}

static void give_name(qp_ctx *ctx, qp_graph *graph, qp_node *node, qp_str name)
{
    node->name = (qp_str){ 0 };
    if (!add_name(ctx, &graph->by_name, node, name))
        add_name(ctx, &graph->by_name, node, qp_graph_free_name(ctx, graph, name));
}

static void check_count(qp_ctx *ctx, size_t count, uint64_t limit)
{
    if (count >= limit)
        qp_fail_with_remedy(ctx, QP_ERR_LIMIT_EXCEEDED, QP_ADVICE("Raise the limit (--max-nodes)"),
                            "the graph passes the limit of %" PRIu64 " nodes", limit);
}

static qp_node *append(qp_ctx *ctx, qp_graph *graph, qp_str name, const qp_node *content)
{
    check_count(ctx, graph->nodes.count, INT32_MAX);
    qp_node *node = qp_clone(ctx, *content);
    node->id = (uint32_t)graph->nodes.count;
    give_name(ctx, graph, node, name);
    qp_push(ctx, &graph->nodes, node);
    return node;
}

qp_node *qp_graph_add(qp_ctx *ctx, qp_graph *graph, qp_str name, qp_op op)
{
    qp_node content = { .op = op, .op_name = qp_op_table[op].name, .edited = true, .added = true };
    return append(ctx, graph, name, &content);
}

qp_node *qp_graph_add_constant(qp_ctx *ctx, qp_graph *graph, qp_str name, const qp_value *value)
{
    qp_node *node = qp_graph_add(ctx, graph, name, QP_OP_CONST);
    qp_node_make_constant(ctx, node, value);
    return node;
}

qp_node *qp_graph_add_def(qp_ctx *ctx, qp_graph *graph, qp_str name, const qp_node_def *def)
{
    qp_node content = { .op = qp_graph_op(graph, def->op_name),
                        .op_name = def->op_name,
                        .device = def->device,
                        .wire = def->wire,
                        .head = def->head };
    /* The limit is on the model, not on what a rewrite adds to it. */
    check_count(ctx, graph->nodes.count - graph->unswept, ctx->limits[QP_LIMIT_NODES]);
    /* An Einsum of one operand is a transpose or a sum, and no layer. */
    if (content.op == QP_OP_EINSUM && qp_attr_int(&content, "N", 2) != 2)
        content.op = QP_OP_UNKNOWN;
    qp_node *node = append(ctx, graph, name, &content);
    node->edited = !qp_str_equal(node->name, def->name);
    return node;
}

qp_node *qp_graph_add_copy(qp_ctx *ctx, qp_graph *graph, qp_str name, const qp_node *original)
{
    qp_node *copy = append(ctx, graph, name, original);
    qp_node_set_inputs(ctx, copy, original->inputs, qp_edge_count(original));
    copy->neighbor = original;
    copy->added = true;
    copy->in_contexts = false;
    return copy;
}

void qp_graph_rename(qp_ctx *ctx, qp_graph *graph, qp_node *node, qp_str name)
{
    give_name(ctx, graph, node, name);
    node->edited = node->renamed = true;
}

void qp_graph_remove(qp_ctx *ctx, qp_graph *graph, qp_node *node, const qp_node *replacement)
{
    if (node->removed)
        return;
    if (replacement)
        *qp_map_slot(ctx, &graph->replacements, node->name) = (void *)replacement;
    node->removed = graph->lost_names = true;
    graph->unswept++;
}

/* TensorFlow refuses to import a node that is to be placed beside one that does not exist. */
static void update_colocation(qp_ctx *ctx, const qp_graph *graph, qp_node *node)
{
    const qp_str prefix = QP_STR("loc:@");
    qp_str groups = qp_wire_bytes(qp_attr_find(node, "_class"), QP_ATTR_LIST);
    for (qp_field group; qp_wire_next(&groups, &group);) {
        if (qp_str_starts(group.bytes, prefix) &&
            !qp_graph_find(graph, qp_str_from(group.bytes, prefix.size))) {
            qp_attr_delete(ctx, node, "_class");
            return;
        }
    }
}

static void update_collection(qp_ctx *ctx, const qp_graph *graph, qp_collection *collection)
{
    size_t kept = 0;
    QP_EACH (value, collection->values) {
        int32_t port;
        qp_str name = qp_name_split(*value, &port), suffix = qp_str_from(*value, name.size);
        const qp_node *gone = find_name(&graph->by_name, name);
        const qp_node *replacement = port == 0 ? qp_map_get(&graph->replacements, name) : NULL;
        if (!gone || !gone->removed)
            collection->values.items[kept++] = *value;
        else if (replacement && !replacement->removed)
            collection->values.items[kept++] = qp_concat(ctx, replacement->name, suffix);
    }
    collection->values.count = kept;
}

void qp_graph_sweep(qp_ctx *ctx, qp_graph *graph)
{
    if (!graph->unswept)
        return;
    uint32_t kept = 0;
    QP_EACH (node, graph->nodes) {
        if ((*node)->removed)
            continue;
        qp_spend_on(ctx, *node);
        update_colocation(ctx, graph, *node);
        (*node)->id = kept;
        graph->nodes.items[kept++] = *node;
    }
    graph->nodes.count = kept;
    graph->unswept = 0;
    QP_EACH (collection, graph->collections) {
        (*collection)->fresh = 0;
        if ((*collection)->kind == QP_COLLECTION_NODES)
            update_collection(ctx, graph, *collection);
    }
}

qp_collection *qp_graph_collection(const qp_graph *graph, qp_str name)
{
    return qp_map_get(&graph->collections_by_name, name);
}

qp_collection *qp_graph_add_collection(qp_ctx *ctx, qp_graph *graph, qp_str name,
                                       qp_collection_kind kind)
{
    void **slot = qp_map_slot(ctx, &graph->collections_by_name, name);
    if (!*slot) {
        *slot = qp_clone(ctx, (qp_collection){ .name = name, .kind = kind });
        qp_push(ctx, &graph->collections, *slot);
    }
    return *slot;
}

void qp_keep_nodes(qp_ctx *ctx, qp_graph *graph, const bool *kept)
{
    QP_EACH (node, graph->nodes)
        if (!kept[(*node)->id])
            qp_graph_remove(ctx, graph, *node, NULL);
    qp_graph_sweep(ctx, graph);
}
