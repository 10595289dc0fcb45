/* A graph to a binary GraphDef. */
#ifndef QP_CODEC_MODEL_GRAPH_DEF_WRITE_H
#define QP_CODEC_MODEL_GRAPH_DEF_WRITE_H

#include "lib/codec/model/graph_def_read.h"
#include "lib/codec/proto/rope.h"

qp_rope qp_graph_def_write(qp_ctx *ctx, const qp_graph *graph, const qp_graph_extras *extras);

#endif
