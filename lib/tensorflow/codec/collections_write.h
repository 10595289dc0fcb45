/* A MetaGraphDef's collections. TensorFlow cannot import one that names a node that is gone. */
#ifndef QP_TENSORFLOW_CODEC_COLLECTIONS_WRITE_H
#define QP_TENSORFLOW_CODEC_COLLECTIONS_WRITE_H

#include "lib/formats/protobuf/rope.h"
#include "lib/tensorflow/graph/graph.h"

/* Adds the collection in an entry of `collection_def`. */
void qp_collection_read(qp_ctx *ctx, qp_graph *graph, qp_str entry);

/* Appends all of the graph's, made to fit its nodes as they are now. */
void qp_collections_write(qp_ctx *ctx, qp_rope *out, const qp_graph *graph);

#endif
