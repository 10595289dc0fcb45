#include "lib/tensorflow/prepare/metagraph/guess_collections.h"

#include "lib/tensorflow/graph/branches.h"
#include "lib/tensorflow/graph/variables.h"
#include "lib/tensorflow/prepare/metagraph/build_contexts.h"

/* What is known of a node. The first two pass on to its readers. */
enum {
    MEASURED = 1,   /* it is computed from data, or is a statistic */
    BACKWARD = 2,   /* it is computed from a gradient */
    UPDATES = 4,    /* it stores a statistic, or waits for a node in a cond that does */
    UNTRAINED = 8,  /* a variable that no optimizer is to change */
    OPTIMIZED = 16, /* a variable that one changes already */
};

typedef struct guess {
    qp_ctx *ctx;
    qp_graph *graph;
    const qp_index *index;
    qp_savers savers;
    qp_node **initializers;
    uint8_t *facts; /* by id */
} guess;

static void mark_variable(guess *g, qp_tensor tensor, uint8_t fact)
{
    const qp_node *variable = qp_variable_of(tensor);
    if (variable)
        g->facts[variable->id] |= fact;
}

/* A moving average or a counter is not trained. Loading, copying or clipping a weight, or stepping
 * it by its gradient, says nothing against training it. */
static void study_assignment(guess *g, const qp_node *node)
{
    const qp_node *variable = qp_variable_of(node->inputs[0]);
    const qp_node *value = qp_origin(node->inputs[1]).node;
    if (!variable || g->initializers[variable->id] == node ||
        qp_restoring_saver(&g->savers, node) || qp_role_of(value) == QP_ROLE_INPUT ||
        g->facts[value->id] & BACKWARD)
        return;
    bool counts = qp_is(node, QP_OP_ASSIGN_ADD);
    if (counts || g->facts[value->id] & MEASURED)
        g->facts[variable->id] |= UNTRAINED;
    if (!counts && g->facts[value->id] & MEASURED)
        g->facts[node->id] |= UPDATES;
}

static void study(guess *g, const qp_node *node)
{
    enum { FIRST_STATISTIC = 3 };
    qp_role role = qp_role_of(node);
    uint8_t *facts = &g->facts[node->id];
    for (uint32_t slot = 0; slot < node->input_count; slot++)
        *facts |= g->facts[node->inputs[slot].node->id] & (MEASURED | BACKWARD);
    if (role == QP_ROLE_INPUT || role == QP_ROLE_LAYER || qp_has_trait(node, QP_REDUCES))
        *facts |= MEASURED;
    if (qp_name_is_gradient(node->name))
        *facts |= BACKWARD;
    if (qp_has_trait(node, QP_ASSIGNS))
        study_assignment(g, node);

    /* Moving statistics, ranges and an optimizer's slots. */
    bool optimizes = node->op == QP_OP_UNKNOWN && qp_op_is_optimizer(node->op_name);
    uint32_t first = role == QP_ROLE_BATCH_NORM               ? FIRST_STATISTIC
                     : role == QP_ROLE_QUANTIZER || optimizes ? 1
                                                              : node->input_count;
    for (uint32_t slot = first; slot < node->input_count; slot++)
        mark_variable(g, node->inputs[slot], UNTRAINED);
    if (optimizes && node->input_count)
        mark_variable(g, node->inputs[0], OPTIMIZED);
}

/* A node in a cond cannot be run by itself: the Merge after it stands for it. */
static void collect_update_ops(guess *g)
{
    qp_branches branches = qp_branches_find(g->ctx, g->index);
    QP_EACH (each, g->index->order) {
        qp_node *node = *each;
        for (uint32_t slot = 0; slot < qp_edge_count(node); slot++) {
            uint32_t source = node->inputs[slot].node->id;
            if (branches.of[source] && !branches.of[source]->enter)
                g->facts[node->id] |= g->facts[source] & UPDATES;
        }
        if (!(g->facts[node->id] & UPDATES) || branches.of[node->id])
            continue;
        qp_collection *updates =
            qp_graph_add_collection(g->ctx, g->graph, QP_STR("update_ops"), QP_COLLECTION_NODES);
        qp_push(g->ctx, &updates->values, node->name);
    }
}

/* The statistics of a batch norm that is written as arithmetic, and never updated, differ from its
 * weights only by their names. */
static bool is_trainable(const guess *g, const qp_node *variable)
{
    uint8_t facts = g->facts[variable->id];
    qp_str leaf = qp_name_leaf(variable->name);
    if (!qp_dtype_is_float(qp_node_type(variable)) || qp_str_starts(leaf, QP_STR("moving_")))
        return false;
    return facts & OPTIMIZED || !(facts & UNTRAINED);
}

static qp_node *snapshot_of(guess *g, qp_node *variable)
{
    QP_EACH (edge, qp_readers(g->index, variable))
        if (edge->reader->op == qp_info(variable)->read_by && qp_edge_count(edge->reader) == 1)
            return edge->reader;
    return qp_add_read(g->ctx, g->graph, variable,
                       qp_has_trait(variable, QP_GIVES_REFERENCE) ? "read" : "Read/ReadVariableOp");
}

/* Recognizes the parts of partitioned variables, which a Saver stores under one key. */

/* Field numbers of SaveSliceInfoDef. */
enum { FULL_NAME = 1, FULL_SHAPE, PART_OFFSET, PART_SHAPE };

static qp_nodes list_parts(qp_ctx *ctx, const qp_graph *graph, qp_str whole, qp_str slot)
{
    qp_nodes parts = { 0 };
    for (;;) {
        qp_str name = qp_name_in(ctx, whole, qp_format(ctx, "part_%zu", parts.count));
        qp_node *part = qp_graph_find(graph, qp_concat(ctx, name, slot));
        if (!part || !qp_has_trait(part, QP_VARIABLE))
            return parts;
        qp_push(ctx, &parts, part);
    }
}

static void put_dims(qp_ctx *ctx, qp_buffer *out, uint32_t number, const qp_shape *shape)
{
    for (int i = 0; i < shape->rank; i++)
        qp_put_varint(ctx, out, number, (uint64_t)shape->dims[i]);
}

/* Of unknown rank if the parts do not fit together. */
static qp_shape whole_shape(qp_nodes parts, int axis)
{
    qp_shape whole = qp_attr_shape(parts.items[0], "shape");
    if (axis >= whole.rank)
        return QP_UNKNOWN_SHAPE;
    whole.dims[axis] = 0;
    QP_EACH (part, parts) {
        qp_shape shape = qp_attr_shape(*part, "shape");
        if (shape.rank != whole.rank || qp_shape_count(&shape) <= 0 ||
            __builtin_add_overflow(whole.dims[axis], shape.dims[axis], &whole.dims[axis]))
            return QP_UNKNOWN_SHAPE;
        for (int i = 0; i < whole.rank; i++)
            if (i != axis && shape.dims[i] != whole.dims[i])
                return QP_UNKNOWN_SHAPE;
    }
    return whole;
}

/* An optimizer's slots, "w/part_0/Adam" and so on, are the partitions of "w/Adam". */
static void describe(qp_ctx *ctx, const qp_graph *graph, qp_str name, qp_str slot, int axis,
                     qp_str *slices)
{
    qp_nodes parts = list_parts(ctx, graph, name, slot);
    qp_shape whole = parts.count ? whole_shape(parts, axis) : QP_UNKNOWN_SHAPE;
    qp_shape offset = { .rank = whole.rank };
    if (whole.rank < 0)
        return;
    QP_EACH (part, parts) {
        qp_shape shape = qp_attr_shape(*part, "shape");
        qp_buffer out = { 0 };
        qp_put_bytes(ctx, &out, FULL_NAME, qp_concat(ctx, name, slot));
        put_dims(ctx, &out, FULL_SHAPE, &whole);
        put_dims(ctx, &out, PART_OFFSET, &offset);
        put_dims(ctx, &out, PART_SHAPE, &shape);
        slices[(*part)->id] = qp_buffer_str(&out);
        offset.dims[axis] += shape.dims[axis];
    }
}

/* By id, the encoded SaveSliceInfoDef of each part; empty for any other node. TensorFlow names the
 * parts of "w" "w/part_0", "w/part_1" and so on. They are cut along the axis of the concat that
 * joins them, or with none, as in an embedding, along the first. */
static const qp_str *describe_partitions(qp_ctx *ctx, const qp_graph *graph, const qp_index *index)
{
    uint8_t *axes = qp_new_array(ctx, uint8_t, graph->nodes.count);
    QP_EACH (each, index->order) {
        const qp_node *node = *each;
        const qp_node *first = node->op == QP_OP_CONCAT_V2 ? qp_variable_of(node->inputs[0]) : NULL;
        double axis = first ? qp_constant_number(ctx, node->inputs[node->input_count - 1]) : 0;
        if (first && axis > 0 && axis < QP_MAX_RANK)
            axes[first->id] = (uint8_t)axis;
    }
    qp_str *slices = qp_new_array(ctx, qp_str, graph->nodes.count);
    QP_EACH (node, index->order) {
        qp_str name = (*node)->name, ending = QP_STR("/part_0");
        qp_str part = qp_str_ends(name, ending) ? name : qp_name_scope(name);
        if (!qp_has_trait(*node, QP_VARIABLE) || !qp_str_ends(part, ending))
            continue;
        const qp_node *first = qp_graph_find(graph, part);
        if (first)
            describe(ctx, graph, qp_name_scope(part), qp_str_from(name, part.size), axes[first->id],
                     slices);
    }
    return slices;
}

static bool is_global_step(const qp_node *variable)
{
    qp_dtype dtype = qp_node_type(variable);
    return (dtype == QP_INT64 || dtype == QP_INT32) && qp_attr_shape(variable, "shape").rank == 0 &&
           qp_str_is(qp_name_leaf(variable->name), "global_step");
}

/* A VariableDef must name an initializer. One that does nothing leaves the variable to be restored,
 * where made-up values would train badly without a word. */
static void collect_variables(guess *g)
{
    const qp_str *slices = describe_partitions(g->ctx, g->graph, g->index);
    size_t uninitialized = 0;
    for (size_t id = 0; id < g->index->order.count; id++) {
        qp_node *node = g->graph->nodes.items[id];
        if (!qp_has_trait(node, QP_VARIABLE))
            continue;
        qp_variable_def def = { node, g->initializers[id], snapshot_of(g, node),
                                is_trainable(g, node), slices[id] };
        if (!def.initializer) {
            def.initializer =
                qp_graph_add(g->ctx, g->graph,
                             qp_name_in(g->ctx, node->name, QP_STR("no_initializer")), QP_OP_NO_OP);
            def.initializer->device = node->device;
            uninitialized++;
        }
        qp_collect_variable(g->ctx, g->graph, "variables", &def);
        if (def.trainable)
            qp_collect_variable(g->ctx, g->graph, "trainable_variables", &def);
        if (is_global_step(node) && !qp_graph_collection(g->graph, QP_STR("global_step")))
            qp_collect_variable(g->ctx, g->graph, "global_step", &def);
    }
    if (uninitialized)
        qp_warn_with_remedy(
            g->ctx, "no_initializer",
            qp_format(g->ctx, "%zu variables have no initializer in the graph", uninitialized),
            QP_ADVICE("Restore them from a checkpoint"));
}

static void declare_saver(guess *g)
{
    const qp_saver *saver = g->savers.main;
    if (!saver || saver->is_declared || !saver->save_op || !saver->restore_op)
        return;
    /* What is fed must come before both ends, which inlined calls reach through Identity nodes. */
    qp_tensor file = saver->read->inputs[QP_SAVER_FILE];
    while (file.node->op == QP_OP_IDENTITY)
        file = file.node->inputs[0];
    g->graph->saver = (qp_saver_def){ qp_full_tensor_name(g->ctx, file),
                                      qp_full_tensor_name(g->ctx, qp_output(saver->save_op)),
                                      saver->restore_op->name };
}

static size_t size_of(const qp_graph *graph, const char *name)
{
    const qp_collection *collection = qp_graph_collection(graph, qp_str_of(name));
    return collection ? collection->values.count : 0;
}

static void tell(qp_ctx *ctx, const qp_graph *graph)
{
    qp_warn_with_remedy(
        ctx, "collections_guessed",
        qp_format(ctx,
                  "the model has no collections, so they were guessed from its ops: variables %zu, "
                  "trainable_variables %zu, update_ops %zu, global_step %zu, while_context %zu, "
                  "cond_context %zu, and %s Saver. Every float variable that holds no statistic "
                  "counts as trainable, and the losses collections are empty",
                  size_of(graph, "variables"), size_of(graph, "trainable_variables"),
                  size_of(graph, "update_ops"), size_of(graph, "global_step"),
                  size_of(graph, "while_context"), size_of(graph, "cond_context"),
                  graph->saver.restore_op.size ? "a" : "no"),
        QP_ADVICE("Send a MetaGraphDef to keep your own collections"));
}

void qp_prepare_collections(qp_ctx *ctx, qp_graph *graph)
{
    qp_index *index = qp_index_build(ctx, graph);
    guess g = { .ctx = ctx, .graph = graph, .index = index };
    g.savers = qp_savers_find(ctx, graph, index);
    g.initializers = qp_initializers_find(ctx, graph, &g.savers);
    g.facts = qp_new_array(ctx, uint8_t, graph->nodes.count);
    QP_EACH (node, index->order)
        study(&g, *node);

    collect_update_ops(&g);
    collect_variables(&g);
    declare_saver(&g);
    qp_index_release(ctx, index);
    qp_prepare_contexts(ctx, graph);
    graph->has_collections = true;
    tell(ctx, graph);
}
