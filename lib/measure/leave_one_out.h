/* Lets the runs that set the ranges show what clipping will cost on new ones.
 *
 * No range clips the run that it was taken from, and a few held-out runs seldom pass a range. So a
 * fitted run is measured with each range as it would be without its most extreme run, which is
 * then clipped as if it were new. The range shrinks by no more than the usual gap between the most
 * extreme runs, since the actual one is widest just where the range is safest. */
#ifndef QP_MEASURE_LEAVE_ONE_OUT_H
#define QP_MEASURE_LEAVE_ONE_OUT_H

#include "lib/lower/lower.h"
#include "lib/measure/statistics/calibrate.h"

/* By the id of a lowered value: the codes that it keeps within. Unbounded if its range does not
 * come from the samples. */
qp_interval *qp_bounds_leaving_one_out(const qp_recipe *recipe, const qp_lowered *lowered,
                                       const qp_calibration *calibration);

#endif
