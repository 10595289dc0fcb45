/* Measures the ranges of mode=convert on samples, as running the result of mode=observe would. */
#ifndef QP_RUN_SAMPLE_RANGES_H
#define QP_RUN_SAMPLE_RANGES_H

#include "lib/run/modes.h"

/* Adds a range for each of the plan's quantizers that needs one and has none. The graph is folded.
 */
void qp_measure_ranges(qp_ctx *ctx, const qp_run *run, qp_ranges *ranges);

#endif
