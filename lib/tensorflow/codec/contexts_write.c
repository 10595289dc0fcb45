/* A context's members are its `values`, less the keys of its `external_values`, which are tensors
 * that it reads from outside. */
#include "lib/tensorflow/codec/contexts_write.h"

enum { COND, WHILE };
enum { VALUES = 1, EXTERNAL_VALUES = 2 };
enum { COND_PIVOT = 3, WHILE_EXITS = 8 };
enum { DEEPEST = 100 };

/* Fields of CondContextDef and WhileContextDef. Each mask has a bit for each field number. */
static const struct context_kind {
    qp_str collection;
    uint32_t values, nested;
    unsigned needed, optional; /* names of tensors */
} kinds[QP_CONTEXT_KINDS] = {
    [COND] = { QP_STR_INIT("cond_context"), 5, 6, 1 << 2 | 1 << 3, 0 },
    [WHILE] = { QP_STR_INIT("while_context"), 9, 12, 1 << 5 | 1 << 6 | 1 << 7,
                1 << 8 | 1 << 10 | 1 << 11 },
};

/* A node of the input, with those that were added next to it. They share their contexts. */
typedef struct node_group {
    qp_nodes nodes;
    size_t joined; /* the number of the last context that they joined */
} node_group;

typedef struct updater {
    qp_ctx *ctx;
    const qp_graph *graph;
    qp_map groups; /* by the name that the node came with */
    size_t context_number;
} updater;

typedef struct context {
    int kind;
    qp_str def;
} context;

typedef QP_VEC(context) contexts;

static void group_by_origin(updater *m)
{
    const qp_graph *graph = m->graph;
    const qp_node **roots = qp_new_array(m->ctx, const qp_node *, graph->nodes.count);
    QP_EACH (node, graph->nodes) {
        const qp_node *root = *node;
        while (root->neighbor && !root->in_contexts)
            root = !root->removed && roots[root->id] ? roots[root->id] : root->neighbor;
        roots[(*node)->id] = root;
        if (root == *node && !root->renamed)
            continue;
        bool had_other_name = root->renamed && root->wire.size && !root->in_contexts;
        qp_str name = had_other_name ? qp_wire_bytes(root->wire, QP_NODE_NAME) : root->name;
        void **slot = qp_map_slot(m->ctx, &m->groups, name);
        node_group *group = *slot = *slot ? *slot : qp_new(m->ctx, node_group);
        qp_push(m->ctx, &group->nodes, *node);
    }
}

static const qp_node *find(const updater *m, qp_str tensor_name)
{
    return qp_graph_find_tensor(m->graph, tensor_name).node;
}

static void put_once(updater *m, qp_buffer *out, qp_map *listed, qp_str tensor_name)
{
    if (qp_map_add(m->ctx, listed, tensor_name))
        qp_put_bytes(m->ctx, out, VALUES, tensor_name);
}

/* `exits` are members whose results are outside, and so are the nodes added after them. */
static void put_member(updater *m, qp_buffer *out, qp_map *listed, const qp_map *exits, qp_str name)
{
    int32_t port;
    node_group *group = qp_map_get(&m->groups, qp_name_split(name, &port));
    if (find(m, name))
        put_once(m, out, listed, name);
    if (!group || group->joined == m->context_number)
        return;
    group->joined = m->context_number;
    QP_EACH (node, group->nodes)
        if (!(*node)->neighbor || (*node)->in_contexts || !qp_map_get(exits, name))
            put_once(m, out, listed, qp_concat(m->ctx, (*node)->name, QP_STR(":0")));
}

static qp_str update_values(updater *m, qp_str values_def, const qp_map *exits)
{
    qp_buffer out = { 0 }, entries = { 0 };
    qp_map externals = { 0 }, listed = { 0 };
    QP_EACH_FIELD (entry, values_def, EXTERNAL_VALUES) {
        qp_str outer = qp_wire_bytes(entry.bytes, QP_ENTRY_KEY);
        bool kept = find(m, outer) && find(m, qp_wire_bytes(entry.bytes, QP_ENTRY_VALUE));
        *qp_map_slot(m->ctx, &externals, outer) = kept ? (void *)&entries : m;
        if (kept)
            qp_buffer_add(m->ctx, &entries, entry.whole);
    }
    m->context_number++;
    QP_EACH_FIELD (value, values_def, VALUES) {
        const void *external = qp_map_get(&externals, value.bytes);
        if (!external)
            put_member(m, &out, &listed, exits, value.bytes);
        else if (external == &entries)
            put_once(m, &out, &listed, value.bytes);
    }
    qp_buffer_add(m->ctx, &out, qp_buffer_str(&entries));
    return qp_buffer_str(&out);
}

static bool names_lost_tensor(const updater *m, const qp_field *field, unsigned mask)
{
    return field->number < 32 && (mask >> field->number & 1) && field->bytes.size &&
           !find(m, field->bytes);
}

static bool is_alive(const updater *m, context c)
{
    qp_str rest = c.def;
    for (qp_field field; qp_wire_next(&rest, &field);)
        if (names_lost_tensor(m, &field, kinds[c.kind].needed))
            return false;
    if (c.kind == WHILE)
        return true;
    const qp_node *pivot = find(m, qp_wire_bytes(c.def, COND_PIVOT));
    return pivot && pivot->input_count && qp_has_trait(pivot->inputs[0].node, QP_ROUTES);
}

static qp_str encode(updater *m, context c, contexts nested)
{
    const struct context_kind *kind = &kinds[c.kind];
    qp_buffer out = { 0 };
    qp_map exits = { 0 };
    QP_EACH_FIELD (name, c.def, WHILE_EXITS)
        *qp_map_slot(m->ctx, &exits, name.bytes) = m;
    for (qp_field field; qp_wire_next(&c.def, &field);) {
        if (field.number == kind->values)
            qp_put_bytes(m->ctx, &out, kind->values, update_values(m, field.bytes, &exits));
        else if (field.number != kind->nested && !names_lost_tensor(m, &field, kind->optional))
            qp_buffer_add(m->ctx, &out, field.whole);
    }
    QP_EACH (inner, nested) {
        uint32_t number = (uint32_t)inner->kind + 1;
        qp_put_head(m->ctx, &out, kind->nested, qp_field_size(number, inner->def.size));
        qp_put_bytes(m->ctx, &out, number, inner->def);
    }
    return qp_buffer_str(&out);
}

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it */
static void update_context(updater *m, context c, int depth, contexts *out)
{
    if (depth > DEEPEST)
        qp_fail(m->ctx, QP_ERR_LIMIT_EXCEEDED,
                "conds and loops pass the nesting limit of %d levels", DEEPEST);
    bool alive = is_alive(m, c);
    contexts nested = { 0 };
    QP_EACH_FIELD (wrapper, c.def, kinds[c.kind].nested)
        for (qp_field inner; qp_wire_next(&wrapper.bytes, &inner);)
            if (inner.number <= QP_CONTEXT_KINDS)
                update_context(m, (context){ (int)inner.number - 1, inner.bytes }, depth + 1,
                               alive ? &nested : out);
    if (alive) {
        c.def = encode(m, c, nested);
        qp_push(m->ctx, out, c);
    }
}

bool qp_contexts_include(const qp_collection *collection)
{
    return collection->kind == QP_COLLECTION_BYTES &&
           (qp_str_equal(collection->name, kinds[COND].collection) ||
            qp_str_equal(collection->name, kinds[WHILE].collection));
}

void qp_contexts_update(qp_ctx *ctx, const qp_graph *graph, qp_collection updated[QP_CONTEXT_KINDS])
{
    contexts before = { 0 }, after = { 0 };
    for (int kind = 0; kind < QP_CONTEXT_KINDS; kind++) {
        const qp_collection *collection = qp_graph_collection(graph, kinds[kind].collection);
        updated[kind] = (qp_collection){ kinds[kind].collection, .kind = QP_COLLECTION_BYTES };
        if (collection && qp_contexts_include(collection))
            QP_EACH (def, collection->values)
                qp_push(ctx, &before, (context){ kind, *def });
    }
    updater m = { .ctx = ctx, .graph = graph };
    if (before.count)
        group_by_origin(&m);
    QP_EACH (c, before)
        update_context(&m, *c, 1, &after);
    QP_EACH (c, after)
        qp_push(ctx, &updated[c->kind].values, c->def);
}
