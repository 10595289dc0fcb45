/* Uses of an op that its int8 kernel does not serve. Ranks are known only where the graph records
 * its shapes. */
#ifndef QP_ANALYZE_CONVERTER_KERNEL_LIMITS_H
#define QP_ANALYZE_CONVERTER_KERNEL_LIMITS_H

#include "lib/analyze/flow/flow.h"

typedef struct qp_kernel_limit {
    bool (*applies)(const qp_flow *flow, qp_node *node);
    const char *reason, *detail;
} qp_kernel_limit;

/* The limit that keeps this node in float although its op has an int8 kernel; NULL if none does. */
const qp_kernel_limit *qp_find_kernel_limit(const qp_flow *flow, qp_node *node);

#endif
