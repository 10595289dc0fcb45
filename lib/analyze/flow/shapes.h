/* The shapes of weights, biases and statistics, worked out from the ops that compute them. Graphs
 * need not record their shapes, and no decision depends on the shape of data. */
#ifndef QP_ANALYZE_FLOW_SHAPES_H
#define QP_ANALYZE_FLOW_SHAPES_H

#include "lib/analyze/flow/flow.h"

/* Remembers each answer in the flow's facts. The rank is -1 where it cannot tell. */
qp_shape qp_shape_of(qp_flow *flow, qp_tensor tensor);

/* Tells it the shape of a node's first result. */
void qp_shape_assume(qp_flow *flow, const qp_node *node, qp_shape shape);

/* A shape with at most one dimension other than 1, as it broadcasts against data. */
typedef struct qp_channel_layout {
    int64_t size;      /* 1 for a scalar; 0 if the shape is of another form, or unknown */
    int trailing_axes; /* after that dimension */
} qp_channel_layout;

qp_channel_layout qp_channel_layout_of(const qp_shape *shape);

#endif
