/* Adds the quantizer of an activation to the plan, with its width and its first range. */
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

#endif
