/* The SignatureDefs of a MetaGraphDef. */
#ifndef QP_TENSORFLOW_CODEC_SIGNATURE_H
#define QP_TENSORFLOW_CODEC_SIGNATURE_H

#include "lib/formats/protobuf/rope.h"
#include "lib/tensorflow/graph/graph.h"

/* Sets the graph's signature to the one named; with no name, to `serving_default` or the only one.
 * If that leaves a choice, it fails when `required`, and else sets none. */
void qp_signature_choose(qp_ctx *ctx, qp_graph *graph, qp_str meta_graph, qp_str name,
                         bool required);

/* Appends the graph's signature as an entry of `signature_def`. It keeps the method and the
 * defaults of the one of that name in `meta_graph`. */
void qp_signature_write(qp_ctx *ctx, qp_rope *out, const qp_graph *graph, qp_str meta_graph);

/* Whether the graph has all that a SignatureDef, or a TensorInfo, names. */
bool qp_signature_fits(const qp_graph *graph, qp_str signature_def);
bool qp_tensor_info_fits(const qp_graph *graph, qp_str tensor_info);

#endif
