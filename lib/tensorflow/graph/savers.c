#include "lib/tensorflow/graph/savers.h"

typedef struct search {
    qp_ctx *ctx;
    qp_saver **by_file;         /* by id of the file name's node */
    qp_saver **saving;          /* by id: whose save ops a node comes after */
    QP_VEC(qp_saver *) started; /* Savers, and lone save and restore ops */
    qp_savers found;
} search;

/* A sharded Saver writes under names that it derives from the one that is fed. */
static const qp_node *file_name_of(qp_tensor tensor)
{
    enum { MOST_DERIVATIONS = 4 };
    const qp_node *node = qp_origin(tensor).node;
    for (int i = 0; i < MOST_DERIVATIONS; i++)
        if (qp_has_trait(node, QP_NAMES_FILE))
            node = qp_origin(node->inputs[0]).node;
    return node;
}

static qp_saver *saver_of_file(search *s, qp_tensor file)
{
    qp_saver **slot = &s->by_file[file_name_of(file)->id];
    if (!*slot) {
        *slot = qp_new(s->ctx, qp_saver);
        qp_push(s->ctx, &s->started, *slot);
    }
    return *slot;
}

static qp_saver *inherit(qp_saver *const *owners, const qp_node *node)
{
    for (uint32_t slot = 0; slot < qp_edge_count(node); slot++)
        if (owners[node->inputs[slot].node->id])
            return owners[node->inputs[slot].node->id];
    return NULL;
}

/* The last NoOp that waits for nothing but this Saver's restores is its restore op. The names only
 * tell that one from a group of the caller's own after it, and from a shard before it. */
static void consider_restore_op(const search *s, qp_saver *saver, qp_node *node)
{
    if (qp_name_counts_from(qp_name_leaf(node->name), QP_STR("restore_shard")) ||
        (saver->restore_op && qp_str_is(qp_name_leaf(saver->restore_op->name), "restore_all")))
        return;
    for (uint32_t slot = 0; slot < qp_edge_count(node); slot++)
        if (s->found.restoring[node->inputs[slot].node->id] != saver)
            return;
    saver->restore_op = node;
}

static void follow_restore(search *s, qp_node *node)
{
    qp_saver *saver = qp_has_trait(node, QP_RESTORES)
                          ? saver_of_file(s, node->inputs[QP_SAVER_FILE])
                          : inherit(s->found.restoring, node);
    if (!saver)
        return;
    s->found.restoring[node->id] = saver;
    saver->size += qp_has_trait(node, QP_ASSIGNS);
    if (qp_has_trait(node, QP_RESTORES) && !saver->read)
        saver->read = node;
    if (node->op == QP_OP_NO_OP)
        consider_restore_op(s, saver, node);
}

static void follow_save(search *s, qp_node *node)
{
    if (!qp_has_trait(node, QP_SAVES)) {
        qp_saver *saver = s->saving[node->id] = inherit(s->saving, node);
        if (saver && node->op == QP_OP_IDENTITY &&
            s->by_file[qp_origin(node->inputs[0]).node->id] == saver)
            saver->save_op = node;
        return;
    }
    qp_saver *saver = s->saving[node->id] = saver_of_file(s, node->inputs[QP_SAVER_FILE]);
    if (!saver->write)
        saver->write = node;
    for (uint32_t slot = QP_SAVER_SLICES + 1; slot < node->input_count; slot++)
        saver->is_saver |= qp_has_trait(qp_origin(node->inputs[slot]).node, QP_VARIABLE);
}

static void apply_saver_def(search *s, const qp_graph *graph)
{
    qp_tensor file = qp_graph_find_tensor(graph, graph->saver.filename_tensor);
    qp_saver *saver = file.node ? s->by_file[file_name_of(file)->id] : NULL;
    if (!saver)
        return;
    saver->is_declared = saver->is_saver = true;
    saver->restore_op = qp_graph_find_tensor(graph, graph->saver.restore_op).node;
}

qp_savers qp_savers_find(qp_ctx *ctx, const qp_graph *graph, const qp_index *index)
{
    if (!QP_ANY(node, graph->nodes, qp_has_trait(*node, QP_SAVES | QP_RESTORES)))
        return (qp_savers){ 0 };
    size_t count = graph->nodes.count;
    search s = { .ctx = ctx,
                 .by_file = qp_new_array(ctx, qp_saver *, count),
                 .saving = qp_new_array(ctx, qp_saver *, count),
                 .found = { .restoring = qp_new_array(ctx, qp_saver *, count),
                            .index = index ? index : qp_index_build(ctx, graph) } };
    QP_EACH (node, s.found.index->order) {
        follow_restore(&s, *node);
        follow_save(&s, *node);
    }
    apply_saver_def(&s, graph);

    QP_EACH (each, s.started) {
        qp_saver *saver = *each;
        const qp_saver *best = s.found.main;
        saver->is_saver |= saver->write && saver->read;
        if (!saver->is_saver)
            continue;
        qp_push(ctx, &s.found.all, saver);
        if (!best || saver->is_declared || (!best->is_declared && saver->size > best->size))
            s.found.main = saver;
    }
    qp_release(ctx, s.by_file, count * sizeof(qp_saver *));
    qp_release(ctx, s.saving, count * sizeof(qp_saver *));
    return s.found;
}
