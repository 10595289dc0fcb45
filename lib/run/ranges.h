/* Reads the caller's ranges: {"tensor": [min, max], ...}. */
#ifndef QP_RUN_RANGES_H
#define QP_RUN_RANGES_H

#include "lib/tensorflow/rewrite/analyze/frozen/measured_ranges.h"

/* The JSON may have comments, and any encoding that a text model may have. With no `data`, the
 * ranges count as not given. */
qp_ranges qp_ranges_read(qp_ctx *ctx, const qp_graph *graph, qp_str json);

#endif
