/* The shapes that the analyses need, by the rules of lib/import. Where those do not help, the shape
 * that the graph records is taken. The rank is -1 where neither does.
 *
 * Which quantizers a graph gets depends on the shapes of its parameters. The shapes of data mostly
 * decide what the report promises. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_SHAPE_QUERIES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_FLOW_SHAPE_QUERIES_H

#include "lib/tensorflow/rewrite/analyze/flow/flow.h"

/* Of weights, a bias or a statistic. */
qp_shape qp_parameter_shape(qp_flow *flow, qp_tensor tensor);

/* Sets the shape of a statistic, whose data may have none. */
void qp_assume_shape(qp_flow *flow, qp_node *node, qp_shape shape);

/* Of data. A size is -1 where it depends on one that an input leaves open. */
qp_shape qp_data_shape(qp_flow *flow, qp_tensor tensor);

/* A shape with at most one dimension other than 1, as it broadcasts against data. */
typedef struct qp_channel_layout {
    int64_t size;      /* 1 for a scalar; 0 if the shape is of another form, or unknown */
    int trailing_axes; /* after that dimension */
} qp_channel_layout;

qp_channel_layout qp_channel_layout_of(qp_shape shape);

#endif
