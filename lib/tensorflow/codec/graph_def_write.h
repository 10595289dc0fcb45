/* A graph to a binary GraphDef. */
#ifndef QP_TENSORFLOW_CODEC_GRAPH_DEF_WRITE_H
#define QP_TENSORFLOW_CODEC_GRAPH_DEF_WRITE_H

#include "lib/formats/protobuf/rope.h"
#include "lib/tensorflow/codec/graph_def_read.h"

qp_rope qp_graph_def_write(qp_ctx *ctx, const qp_graph *graph, const qp_graph_extras *extras);

/* Appends a node to a FunctionDef, with these names for its inputs. Empty ones are left out. */
void qp_function_node_write(qp_ctx *ctx, qp_rope *function, const qp_node *node,
                            const qp_str *inputs);

#endif
