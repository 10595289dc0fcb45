/* Functions that TensorFlow writes as several ops, some with no int8 kernel, and that the converter
 * turns into one op as long as no quantizer comes between them. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_COMPOSITES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_COMPOSITES_H

#include "lib/tensorflow/rewrite/analyze/flow/flow.h"

typedef struct qp_composite {
    qp_tensor input;
    qp_nodes parts; /* all its nodes but the last */
    const char *rule;
    float low, high; /* the range that its int8 kernel dictates, if high > low */
} qp_composite;

/* The one that ends with this node. If there is none, `input` has no node. */
qp_composite qp_find_composite(qp_flow *flow, qp_node *node);

/* Whether the node is x * (0.5 * gate(x)), a GELU in an order that the converter does not know. */
bool qp_is_unordered_gelu(qp_flow *flow, qp_node *node, qp_nodes *parts);

#endif
