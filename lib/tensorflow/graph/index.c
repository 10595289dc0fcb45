#include "lib/tensorflow/graph/index.h"

static bool closes_loop(qp_node *source, const qp_node *reader)
{
    return qp_is_back_edge(qp_output(source)) && qp_is_merge(reader) &&
           reader->inputs[0].node->op != reader->inputs[reader->input_count - 1].node->op;
}

static void check_arity(qp_ctx *ctx, const qp_node *node)
{
    if (node->input_count >= qp_info(node)->arity)
        return;
    qp_blame(ctx, node);
    qp_fail(ctx, QP_ERR_INVALID_GRAPH, "node \"%.*s\" has %u inputs, but a %.*s needs %u",
            QP_SHOW(node->name), node->input_count, QP_SHOW(node->op_name), qp_info(node)->arity);
}

static void list_readers(qp_ctx *ctx, const qp_graph *graph, qp_index *index)
{
    /* Counts go two places up; filling then moves each start into place. */
    uint32_t *first = qp_new_array(ctx, uint32_t, graph->nodes.count + 2);
    QP_EACH (node, graph->nodes) {
        check_arity(ctx, *node);
        for (uint32_t slot = 0; slot < qp_edge_count(*node); slot++)
            first[(*node)->inputs[slot].node->id + 2]++;
    }
    for (size_t i = 0; i < graph->nodes.count; i++)
        first[i + 2] += first[i + 1];
    index->edges = qp_alloc_raw(ctx, first[graph->nodes.count + 1] * sizeof(qp_edge));
    QP_EACH (node, graph->nodes)
        for (uint32_t slot = 0; slot < qp_edge_count(*node); slot++)
            index->edges[first[(*node)->inputs[slot].node->id + 1]++] = (qp_edge){ *node, slot };
    index->first_edge = first;
}

static void set_frame(qp_ctx *ctx, qp_index *index, qp_map *frames, qp_node *node)
{
    node->frame = NULL;
    for (uint32_t slot = 0; index->has_loops && slot < qp_edge_count(node) && !node->frame; slot++)
        if (!closes_loop(node->inputs[slot].node, node))
            node->frame = node->inputs[slot].node->frame;

    if (qp_is(node, QP_OP_ENTER)) {
        void **frame = qp_map_slot(ctx, frames, qp_attr_string(node, "frame_name"));
        if (!*frame)
            *frame = qp_clone(ctx, (qp_frame){ node, node->frame });
        node->frame = *frame;
        index->has_loops = true;
    } else if (qp_is(node, QP_OP_EXIT) && node->frame) {
        node->frame = node->frame->parent;
    }
}

/* `path` ends with a reader of `start`, which is on it too. */
static _Noreturn void fail_for_cycle(qp_ctx *ctx, qp_edges path, const qp_node *start)
{
    const qp_node *last = path.items[path.count - 1].reader, *node;
    do {
        node = qp_pop(path).reader;
        qp_blame(ctx, node);
    } while (node != start);
    qp_fail(ctx, QP_ERR_INVALID_GRAPH,
            "the graph has a cycle: node \"%.*s\" reads \"%.*s\", which is computed from it",
            QP_SHOW(last->name), QP_SHOW(start->name));
}

/* Depth first, so that a graph that is in order already stays in its order. */
static void sort(qp_ctx *ctx, const qp_graph *graph, qp_index *index)
{
    enum { UNSEEN, ON_PATH, PLACED };
    uint8_t *state = qp_new_array(ctx, uint8_t, graph->nodes.count);
    qp_edges path = { 0 };
    qp_map frames = { 0 };
    qp_reserve(ctx, &index->order, graph->nodes.count);
    QP_EACH (root, graph->nodes) {
        if (state[(*root)->id] == UNSEEN)
            qp_push(ctx, &path, (qp_edge){ *root, 0 });
        while (path.count) {
            qp_edge *top = &path.items[path.count - 1];
            qp_node *node = top->reader;
            state[node->id] = ON_PATH;
            if (top->slot == qp_edge_count(node)) {
                state[node->id] = PLACED;
                set_frame(ctx, index, &frames, node);
                qp_push(ctx, &index->order, node);
                path.count--;
                continue;
            }
            qp_node *source = node->inputs[top->slot++].node;
            if (state[source->id] == PLACED || closes_loop(source, node))
                continue;
            if (state[source->id] == ON_PATH)
                fail_for_cycle(ctx, path, source);
            qp_push(ctx, &path, (qp_edge){ source, 0 });
        }
    }
}

qp_index *qp_index_build(qp_ctx *ctx, const qp_graph *graph)
{
    qp_index *index = qp_new(ctx, qp_index);
    list_readers(ctx, graph, index);
    sort(ctx, graph, index);
    return index;
}

void qp_index_release(qp_ctx *ctx, qp_index *index)
{
    size_t count = index->order.count;
    qp_release(ctx, index->edges, index->first_edge[count] * sizeof(qp_edge));
    qp_release(ctx, index->first_edge, (count + 2) * sizeof(uint32_t));
    qp_release(ctx, index->order.items, index->order.capacity * sizeof(qp_node *));
    *index = (qp_index){ 0 };
}

bool *qp_mark_ancestors(qp_ctx *ctx, const qp_graph *graph, qp_tensors roots)
{
    bool *marked = qp_new_array(ctx, bool, graph->nodes.count);
    qp_nodes pending = { 0 };
    QP_EACH (root, roots) {
        marked[root->node->id] = true;
        qp_push(ctx, &pending, root->node);
    }
    while (pending.count) {
        const qp_node *node = qp_pop(pending);
        for (uint32_t slot = 0; slot < qp_edge_count(node); slot++) {
            qp_node *source = node->inputs[slot].node;
            if (!marked[source->id]) {
                marked[source->id] = true;
                qp_push(ctx, &pending, source);
            }
        }
    }
    return marked;
}
