/* Which nodes the options select, and the quantizers of their activations, each with its width and
 * its first range. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_ACTIVATIONS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_PLACE_ACTIVATIONS_H

#include "lib/tensorflow/rewrite/analyze/place/placement.h"

/* The caller proposes its name. */
qp_quantizer *qp_add_activation(qp_placement *p, qp_tensor tensor, qp_match *match,
                                const char *rule);

/* Quantizes a group's result, and names the quantizer. Returns NULL if the graph came with one that
 * serves all readers. */
qp_quantizer *qp_quantize_result(qp_placement *p, const qp_group *group);

/* Whether an op with one of these traits reads the node on the path. */
bool qp_is_read_by(const qp_placement *p, const qp_node *node, uint64_t traits);

/* The widths of a layer's quantizers or, if `match` is NULL, of the node's. */
qp_precision qp_precision_of(const qp_placement *p, const qp_match *match, const qp_node *node);

/* Whether `scope`, `exclude` and `precision` leave a node to be quantized. */
bool qp_is_selected(const qp_placement *p, const qp_node *node);

#endif
