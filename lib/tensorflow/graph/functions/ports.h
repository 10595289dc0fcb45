/* In a function's body a tensor is "node:argument:index", where a graph has "node:port". To get
 * from one to the other takes the output arguments of the node's op. */
#ifndef QP_TENSORFLOW_GRAPH_FUNCTIONS_PORTS_H
#define QP_TENSORFLOW_GRAPH_FUNCTIONS_PORTS_H

#include "lib/tensorflow/graph/graph.h"

/* By op: the output arguments that the model's op list, or else a built-in table, gives it. */
qp_map qp_op_outputs_read(qp_ctx *ctx, const qp_graph *graph);

/* The port at which an output argument of a node starts; -1 if that is not known for sure. */
int64_t qp_op_outputs_port(qp_ctx *ctx, const qp_map *op_outputs, const qp_node *node,
                           qp_str argument);

/* qp_op_outputs_read for writing a function. An op list lacks the ops that freezing adds, and those
 * that occur only in loops and branches: the model's functions show what these call their outputs.
 */
qp_map qp_op_outputs_gather(qp_ctx *ctx, const qp_graph *graph);

/* A tensor as a function's body names it; empty if its op's output arguments are not known. */
qp_str qp_op_outputs_name(qp_ctx *ctx, const qp_map *op_outputs, qp_tensor tensor);

#endif
