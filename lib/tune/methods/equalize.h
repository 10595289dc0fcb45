/* Channel equalisation. A tensor has one range, so its narrow channels get few codes. Where only
 * ops that commute with scaling lie between layers, the earlier ones can scale those channels up
 * and the later ones scale them back, and the model computes the same.
 *
 * With r a channel's share of the range, and m at least 1.3, its factor is min(1, m r)^-a. That
 * leaves it room to grow, also under a ReLU6, past which the model is no longer the same. The
 * exponent a is the one with the least error in the later layers, whose weights become less even as
 * the activations become more so. */
#ifndef QP_TUNE_METHODS_EQUALIZE_H
#define QP_TUNE_METHODS_EQUALIZE_H

#include "lib/measure/statistics/calibrate.h"

/* Changes the weights of the recipe's model, which may share their data with another. The recipe
 * has its precisions. The calibration has the channels of all runs, and its ranges and channels are
 * changed to suit. */
void qp_equalize_channels(const qp_recipe *recipe, qp_calibration *calibration);

#endif
