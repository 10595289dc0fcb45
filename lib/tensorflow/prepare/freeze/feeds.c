#include "lib/tensorflow/prepare/freeze/feeds.h"

#include "lib/options/ends.h"
#include "lib/tensorflow/graph/branches.h"
#include "lib/tensorflow/graph/rewire.h"
#include "lib/tensorflow/import/shapes.h"

#include <inttypes.h>

/* Completes the feed's shape, and returns whether the graph's recorded shapes still hold. */
static bool settle_shape(qp_ctx *ctx, const qp_graph *graph, qp_feed *feed)
{
    qp_shape known = qp_declared_shape(feed->tensor);
    if (feed->shape.rank < 0)
        feed->shape = known;
    if (qp_graph_shape(graph, known).rank >= 0)
        qp_require_given_rank(ctx, feed->tensor.node->name, feed->shape.rank, known.rank);
    bool agrees = known.rank == feed->shape.rank;
    for (int i = 0; i < known.rank; i++)
        agrees &= known.dims[i] < 0 || known.dims[i] == feed->shape.dims[i];
    return agrees;
}

void qp_make_placeholder(qp_ctx *ctx, qp_node *node, qp_dtype dtype, const qp_shape *shape)
{
    qp_node_become(node, QP_OP_PLACEHOLDER);
    node->input_count = node->control_count = 0;
    qp_attr_set_type(ctx, node, "dtype", dtype);
    qp_attr_set_shape(ctx, node, "shape", shape);
}

static void rewire_all(qp_ctx *ctx, const qp_rewire *rewire, qp_graph *graph, size_t count,
                       qp_feeds *feeds, qp_tensors *outputs)
{
    qp_rewire_apply(ctx, rewire, graph, count);
    QP_EACH (feed, *feeds)
        feed->tensor = qp_rewire_get(rewire, feed->tensor);
    QP_EACH (output, *outputs)
        *output = qp_rewire_get(rewire, *output);
}

qp_tensors qp_cut_at_feeds(qp_ctx *ctx, qp_graph *graph, qp_feeds *feeds, qp_tensors *outputs)
{
    qp_branches branches = qp_nesting_find(ctx, graph);
    qp_rewire rewire = { 0 };
    qp_tensors sources = { 0 };
    bool shapes_hold = true;
    QP_EACH (feed, *feeds) {
        qp_tensor source = feed->tensor;
        qp_node *node = source.node;
        qp_spend_on(ctx, node);
        qp_dtype dtype = qp_tensor_type(source);
        if (qp_branch_of(&branches, source))
            qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_GRAPH, QP_ADVICE("Name a tensor before it"),
                                "the input \"%.*s\" is inside a cond or a loop",
                                QP_SHOW(node->name));
        shapes_hold &= settle_shape(ctx, graph, feed);
        qp_push(ctx, &sources, source);
        if (node->op != QP_OP_PLACEHOLDER) {
            qp_str name = qp_concat(ctx, node->name, qp_format(ctx, "_input_%d", source.port));
            node = qp_graph_add(ctx, graph, name, QP_OP_PLACEHOLDER);
            qp_rewire_add(ctx, &rewire, source, qp_output(node));
        }
        qp_make_placeholder(ctx, node, dtype, &feed->shape);
    }
    rewire_all(ctx, &rewire, graph, graph->nodes.count, feeds, outputs);
    if (!shapes_hold)
        QP_EACH (node, graph->nodes)
            qp_attr_delete(ctx, *node, "_output_shapes");
    return sources;
}

/* A remedy whose option `inputs` names the feeds, as they were given, and then the missing ones. */
static qp_remedy name_inputs(qp_ctx *ctx, const qp_feeds *feeds, qp_tensors sources,
                             qp_tensors missing)
{
    qp_buffer list = { 0 };
    for (size_t i = 0; i < sources.count; i++) {
        const qp_shape *shape = &feeds->items[i].shape;
        qp_buffer_add(ctx, &list, qp_tensor_name(ctx, sources.items[i]));
        for (int axis = 0; axis < shape->rank; axis++)
            qp_buffer_add(ctx, &list,
                          qp_format(ctx, "%c%" PRId64, axis ? 'x' : '@', shape->dims[axis]));
        qp_push(ctx, &list, ',');
    }
    QP_EACH (tensor, missing)
        qp_buffer_add(ctx, &list, qp_concat(ctx, qp_tensor_name(ctx, *tensor), QP_STR(",")));
    list.count--;
    return (qp_remedy){ QP_STR("Name all of the model's inputs in `inputs`"),
                        { { "inputs", qp_buffer_str(&list) } } };
}

/* The tensors of placeholders, iterators and queues that are read, and that no feed stands for. */
static qp_tensors find_unfed(qp_ctx *ctx, const qp_graph *graph, const qp_feeds *feeds,
                             qp_tensors outputs, qp_nodes states)
{
    qp_map seen = { 0 };
    QP_EACH (node, states)
        qp_map_add(ctx, &seen, (*node)->name);
    QP_EACH (feed, *feeds)
        *qp_map_slot(ctx, &seen, qp_tensor_name(ctx, feed->tensor)) = feed->tensor.node;
    qp_tensors unfed = { 0 };
    for (size_t id = 0; id <= graph->nodes.count; id++) {
        const qp_node *node = id < graph->nodes.count ? graph->nodes.items[id] : NULL;
        qp_tensors read = node ? (qp_tensors){ node->inputs, qp_edge_count(node), 0 } : outputs;
        QP_EACH (tensor, read)
            if (qp_role_of(tensor->node) == QP_ROLE_INPUT &&
                qp_map_add(ctx, &seen, qp_tensor_name(ctx, *tensor)))
                qp_push(ctx, &unfed, *tensor);
    }
    return unfed;
}

void qp_check_feeds(qp_ctx *ctx, const qp_graph *graph, const qp_feeds *feeds, qp_tensors outputs,
                    qp_tensors sources, qp_nodes states)
{
    qp_tensors unfed = find_unfed(ctx, graph, feeds, outputs, states);
    if (!unfed.count)
        return;
    qp_remedy remedy = name_inputs(ctx, feeds, sources, unfed);
    qp_strs names = { 0 };
    QP_EACH (tensor, unfed) {
        const qp_node *node = tensor->node;
        qp_push(ctx, &names, node->name);
        if (qp_is(node, QP_OP_PLACEHOLDER))
            continue;
        qp_blame(ctx, node);
        qp_fail_with_remedy(ctx, QP_ERR_UNSUPPORTED_GRAPH, remedy,
                            "the outputs read \"%.*s\", a %.*s, which a frozen graph cannot start",
                            QP_SHOW(node->name), QP_SHOW(node->op_name));
    }
    qp_warn_of(ctx, "unlisted_inputs",
               "the outputs also need placeholders that `inputs` does not name", names, remedy);
}

/* The placeholders that stand for the outputs of one node, by port. A port that nobody feeds
 * repeats another. */
static qp_map group_by_source(qp_ctx *ctx, const qp_feeds *feeds, qp_tensors sources)
{
    qp_map groups = { 0 };
    for (size_t i = 0; i < sources.count; i++) {
        void **slot = qp_map_slot(ctx, &groups, sources.items[i].node->name);
        qp_tensors *ports = *slot = *slot ? *slot : qp_new(ctx, qp_tensors);
        while (ports->count <= (size_t)sources.items[i].port)
            qp_push(ctx, ports, feeds->items[i].tensor);
        ports->items[sources.items[i].port] = feeds->items[i].tensor;
    }
    return groups;
}

/* A placeholder has one output, so "name:1" lives on as an output of an IdentityN. */
static qp_node *add_tuple(qp_ctx *ctx, qp_graph *graph, qp_str name, qp_tensors ports)
{
    qp_node *tuple = qp_graph_add(ctx, graph, name, QP_OP_IDENTITY_N);
    qp_buffer types = { 0 };
    QP_EACH (port, ports)
        qp_put_varint(ctx, &types, QP_ATTR_TYPE, qp_node_type(port->node));
    qp_attr_set_list(ctx, tuple, "T", qp_buffer_str(&types));
    qp_node_set_inputs(ctx, tuple, ports.items, ports.count);
    return tuple;
}

void qp_name_feeds(qp_ctx *ctx, qp_graph *graph, qp_feeds *feeds, qp_tensors *outputs,
                   qp_tensors sources)
{
    qp_map groups = group_by_source(ctx, feeds, sources);
    qp_rewire rewire = { 0 };
    size_t count = graph->nodes.count;
    for (size_t i = 0; i < sources.count; i++) {
        qp_tensor source = sources.items[i], fed = feeds->items[i].tensor;
        const qp_tensors *ports = qp_map_get(&groups, source.node->name);
        qp_node *named = qp_graph_find(graph, source.node->name);
        if (fed.node == named)
            continue;
        if (!source.node->removed) {
            qp_warn(ctx, "input_renamed",
                    qp_format(ctx,
                              "the outputs need another result of \"%.*s\": feed its output %d as "
                              "\"%.*s\"",
                              QP_SHOW(source.node->name), source.port, QP_SHOW(fed.node->name)));
        } else if (ports->count == 1) {
            qp_graph_rename(ctx, graph, fed.node, source.node->name);
        } else {
            named = named ? named : add_tuple(ctx, graph, source.node->name, *ports);
            qp_rewire_add(ctx, &rewire, fed, (qp_tensor){ named, source.port });
        }
    }
    rewire_all(ctx, &rewire, graph, count, feeds, outputs);
}
