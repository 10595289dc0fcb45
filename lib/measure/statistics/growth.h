/* A state that still grows at the end of the samples, such as a sum or a count of all runs, will
 * leave the range that they give it. */
#ifndef QP_MEASURE_STATISTICS_GROWTH_H
#define QP_MEASURE_STATISTICS_GROWTH_H

#include "lib/execute/samples.h"

/* The samples' sequence must have been recorded. */
void qp_warn_of_growing_states(const qp_ir *ir, const qp_samples *samples);

#endif
