/* A binary MetaGraphDef to a graph, and back. */
#ifndef QP_TENSORFLOW_CODEC_META_GRAPH_H
#define QP_TENSORFLOW_CODEC_META_GRAPH_H

#include "lib/tensorflow/codec/graph_def_write.h"
#include "lib/tensorflow/codec/model.h"

/* All that a model came with beside its graph, kept to be written back. Private to the codec. */
typedef struct qp_envelope {
    qp_graph_extras extras;
    qp_str meta_graph;   /* empty for a bare GraphDef */
    qp_files companions; /* the files under a SavedModel's assets.extra/, by their paths in it */
} qp_envelope;

/* Reads `envelope->meta_graph`, all but its signatures. It must have passed qp_schema_check. */
qp_graph *qp_meta_graph_read(qp_ctx *ctx, qp_envelope *envelope);

/* Leaves out the Saver, signatures and assets whose nodes are gone. */
qp_rope qp_meta_graph_write(qp_ctx *ctx, const qp_graph *graph, const qp_envelope *envelope);

#endif
