/* Keys the ranges of the caller's file by the names that a TensorFlow graph has for its tensors. */
#ifndef QP_RUN_RANGES_H
#define QP_RUN_RANGES_H

#include "lib/tensorflow/rewrite/analyze/frozen/measured_ranges.h"

/* With no `data`, the ranges count as not given. */
qp_ranges qp_ranges_read(qp_ctx *ctx, const qp_graph *graph, qp_str json);

#endif
