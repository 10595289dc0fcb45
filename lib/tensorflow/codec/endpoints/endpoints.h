/* TensorFlow 2 calls a SavedModel through its object graph: the `serve` of a Keras export, which
 * TFSMLayer also takes, is a function there. A frozen model keeps each endpoint that its signature
 * calls:
 *
 *     root -+- serve ------------------------> function: the frozen graph
 *           +- signatures - serving_default -> wrapper, which calls that function
 *
 * Both take the Python arguments that they took before. The graph itself stays flat, for the
 * loaders that read only it. */
#ifndef QP_TENSORFLOW_CODEC_ENDPOINTS_ENDPOINTS_H
#define QP_TENSORFLOW_CODEC_ENDPOINTS_ENDPOINTS_H

#include "lib/tensorflow/graph/graph.h"

typedef struct qp_endpoints {
    qp_str objects;  /* a SavedObjectGraph */
    qp_strs library; /* whole fields to add to the library of functions */
} qp_endpoints;

/* `meta_graph` is the one that the graph was read from. All zeroes if it has no such endpoint. */
qp_endpoints qp_endpoints_write(qp_ctx *ctx, const qp_graph *graph, qp_str meta_graph);

#endif
