/* A snapshot of a graph's order and of who reads each node. Edits do not update it. */
#ifndef QP_TENSORFLOW_GRAPH_INDEX_H
#define QP_TENSORFLOW_GRAPH_INDEX_H

#include "lib/tensorflow/graph/graph.h"

typedef struct qp_index {
    /* Each node after its inputs, except for the edges that close loops. */
    qp_nodes order;
    bool has_loops;
    qp_edge *edges;
    uint32_t *first_edge; /* by id */
} qp_index;

/* Also checks the graph, which must be swept: it fails on a cycle, and on a known op that lacks
 * inputs. So every pass may read the inputs that the op table promises. Sets each node's frame. */
qp_index *qp_index_build(qp_ctx *ctx, const qp_graph *graph);

/* Gives the memory back, where the graph is large. */
void qp_index_release(qp_ctx *ctx, qp_index *index);

/* The edges that read any port of a node, control edges too, in the order of the graph. */
static inline qp_edges qp_readers(const qp_index *index, const qp_node *node)
{
    uint32_t first = index->first_edge[node->id];
    return (qp_edges){ index->edges + first, index->first_edge[node->id + 1] - first, 0 };
}

static inline qp_tensor qp_edge_tensor(qp_edge edge)
{
    return edge.reader->inputs[edge.slot];
}

/* Flags, by id, the roots and all that they are computed from or wait for. */
bool *qp_mark_ancestors(qp_ctx *ctx, const qp_graph *graph, qp_tensors roots);

#endif
