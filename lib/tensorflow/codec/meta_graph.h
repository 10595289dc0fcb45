/* A binary MetaGraphDef to a graph, and back. */
#ifndef QP_TENSORFLOW_CODEC_META_GRAPH_H
#define QP_TENSORFLOW_CODEC_META_GRAPH_H

#include "lib/tensorflow/codec/envelope.h"

/* Reads `envelope->meta_graph`, all but its signatures. It must have passed qp_schema_check. */
qp_graph *qp_meta_graph_read(qp_ctx *ctx, qp_envelope *envelope);

/* Leaves out the Saver, signatures and assets whose nodes are gone. */
qp_rope qp_meta_graph_write(qp_ctx *ctx, const qp_graph *graph, const qp_envelope *envelope);

#endif
