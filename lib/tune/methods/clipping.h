/* Ranges by least error. A narrower range rounds more finely and clips more, and this finds where
 * the sum of both errors is least.
 *
 * New samples will pass the extremes that were seen, the more so the fewer those were. So the error
 * also counts a tail, which falls off as the largest of the runs' own extremes do. For a small
 * tensor or few samples, that makes the range wider than the extremes. */
#ifndef QP_TUNE_METHODS_CLIPPING_H
#define QP_TUNE_METHODS_CLIPPING_H

#include "lib/measure/statistics/distributions.h"

qp_interval qp_range_of_least_error(qp_ctx *ctx, const qp_ir_value *value,
                                    const qp_distribution *distribution, size_t runs);

#endif
