/* A frozen graph as a FunctionDef, and the wrapper that calls it for a signature. */
#ifndef QP_TENSORFLOW_CODEC_ENDPOINTS_FUNCTION_WRITE_H
#define QP_TENSORFLOW_CODEC_ENDPOINTS_FUNCTION_WRITE_H

#include "lib/formats/protobuf/rope.h"
#include "lib/tensorflow/graph/graph.h"

typedef struct qp_function_ends {
    qp_str name;
    qp_bindings inputs, outputs; /* of the graph's signature, in this function's order */
} qp_function_ends;

/* The graph's large constants. Functions take them as their last arguments, so that the file holds
 * them only once. */
qp_nodes qp_captured_constants(qp_ctx *ctx, const qp_graph *graph);

/* An empty rope if the graph has an op whose output arguments are not known. */
qp_rope qp_function_write(qp_ctx *ctx, const qp_graph *graph, const qp_function_ends *function,
                          qp_nodes captured);

/* The two functions have the same ends, each in its own order. */
qp_rope qp_wrapper_write(qp_ctx *ctx, const qp_function_ends *wrapper,
                         const qp_function_ends *called, qp_nodes captured);

#endif
