/* Finds samples that cannot stand for real inputs. A file that is made from them would measure
 * well on them, and fail in use. */
#ifndef QP_MEASURE_STATISTICS_SAMPLE_CHECKS_H
#define QP_MEASURE_STATISTICS_SAMPLE_CHECKS_H

#include "lib/measure/reference.h"

/* Fails with invalid_samples if a float input never varies and has no range, or if a confident
 * classifier puts all samples in one class. The reference is that of `ir`. */
void qp_check_samples(const qp_ir *ir, const qp_samples *samples, const qp_reference *reference);

/* Warns if the samples are far from the statistics of a pruned model's first batch norm. */
void qp_warn_of_unusual_samples(const qp_ir *ir, const qp_samples *samples);

#endif
