/* Activations that TensorFlow spells as several ops, some with no int8 kernel, and that the
 * converter puts together again as long as no quantizer comes between them. */
#ifndef QP_ANALYZE_CONVERTER_COMPOSITES_H
#define QP_ANALYZE_CONVERTER_COMPOSITES_H

#include "lib/analyze/flow/flow.h"

/* If the node ends such an activation, its input; `parts` gets the other nodes. */
qp_tensor qp_find_composite(qp_flow *flow, qp_node *node, qp_nodes *parts, const char **rule);

/* Whether the node is x * (0.5 * gate(x)), a GELU in an order that the converter does not know. */
bool qp_is_unordered_gelu(qp_flow *flow, qp_node *node, qp_nodes *parts);

#endif
