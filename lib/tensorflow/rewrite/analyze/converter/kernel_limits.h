/* Uses of an op that its int8 kernel does not serve. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_KERNEL_LIMITS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_KERNEL_LIMITS_H

#include "lib/tensorflow/rewrite/analyze/flow/flow.h"

typedef struct qp_kernel_limit {
    const char *reason, *detail; /* as in a skip */
} qp_kernel_limit;

typedef qp_shape qp_shape_source(qp_flow *flow, qp_tensor tensor);

/* The limit that keeps this node in float although its op has an int8 kernel; NULL if none does. */
const qp_kernel_limit *qp_find_kernel_limit(qp_flow *flow, qp_node *node,
                                            qp_shape_source *shape_of);

#endif
