/* Replaces many tensors in one pass over the graph. All zeroes is an empty set of replacements. */
#ifndef QP_TENSORFLOW_GRAPH_REWIRE_H
#define QP_TENSORFLOW_GRAPH_REWIRE_H

#include "lib/tensorflow/graph/graph.h"

typedef struct qp_rewire {
    qp_map replacements;
    qp_nodes sources;
} qp_rewire;

/* Readers of `old` are to read `tensor`. With the port QP_CONTROL, it moves control edges. */
void qp_rewire_add(qp_ctx *ctx, qp_rewire *rewire, qp_tensor old, qp_tensor tensor);

/* The tensor's replacement, or itself. Replacements do not chain. */
qp_tensor qp_rewire_get(const qp_rewire *rewire, qp_tensor tensor);

/* Edits the inputs of the graph's first `count` nodes. Call it before the next sweep. */
void qp_rewire_apply(qp_ctx *ctx, const qp_rewire *rewire, qp_graph *graph, size_t count);

#endif
