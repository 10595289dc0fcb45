/* Trims the range of a value that only an activation reads to where that activation still changes:
 * a sigmoid is flat at both ends, and swish or GELU below zero. */
#ifndef QP_TUNE_METHODS_SATURATION_H
#define QP_TUNE_METHODS_SATURATION_H

#include "lib/measure/statistics/calibrate.h"

/* `ranges` is by id. */
void qp_trim_flat_ends(const qp_recipe *recipe, qp_interval *ranges);

/* Does the same for the summands of a rectified sum, as in a residual network, whose branches go
 * far below what the other one can make up for. The calibration has the channels of all runs. */
void qp_trim_summands(const qp_ir *ir, qp_calibration *calibration);

#endif
