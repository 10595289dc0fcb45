/* The types and shapes of a graph's tensors, by the IR's rules. The graph may have variables.
 *
 * Only what a question needs is worked out, once. Where no rule helps, the shape that the graph
 * records is taken. A tensor in a loop has the shape of the first iteration. */
#ifndef QP_TENSORFLOW_IMPORT_SHAPES_H
#define QP_TENSORFLOW_IMPORT_SHAPES_H

#include "lib/tensorflow/graph/graph.h"

typedef struct qp_shapes qp_shapes;

/* The rules need every size. So an input's open first axis counts as `open_batch`, and its other
 * open axes as `open_size`; with -1, what depends on those is unknown. A size that differs
 * between two choices of them is open. The graph must not change while this is in use. */
qp_shapes *qp_shapes_open(qp_ctx *ctx, const qp_graph *graph, int64_t open_batch,
                          int64_t open_size);

/* Gives a tensor the shape that the caller will feed. Call it before any question. */
void qp_shapes_feed(qp_shapes *shapes, qp_tensor tensor, const qp_shape *shape);

/* With every size, or else of unknown rank. */
qp_shape qp_shapes_get(qp_shapes *shapes, qp_tensor tensor);

/* What the graph says of a tensor, with no rules: its `_output_shapes`, or an input's or a
 * variable's own attribute. Open sizes stay -1. */
qp_shape qp_declared_shape(qp_tensor tensor);

#endif
