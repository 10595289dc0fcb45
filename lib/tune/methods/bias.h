/* Bias correction. Rounded weights and operands shift the mean of each channel's result, most of
 * all where an input has a large mean and little variance. The bias takes that shift back.
 *
 * With a and b the shifts in the even and the odd runs, and m their mean, the bias gains m times
 * (a . b) / (m . m). So a shift that is mere chance is left alone. */
#ifndef QP_TUNE_METHODS_BIAS_H
#define QP_TUNE_METHODS_BIAS_H

#include "lib/measure/statistics/patches.h"

/* Writes the bias with which the weights `rounded` give the float `layer`'s mean result. */
void qp_correct_bias(const qp_patches *patches, const qp_ir_op *layer, const qp_ir_weights *rounded,
                     float *bias);

#endif
