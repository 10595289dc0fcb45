/* Bias correction. Rounded weights and operands shift the mean of each channel's result, most of
 * all where an input has a large mean and little variance. The bias takes that shift back.
 *
 * It is measured in each half of the samples, and applied as far as the two agree. */
#ifndef QP_TUNE_METHODS_BIAS_H
#define QP_TUNE_METHODS_BIAS_H

#include "lib/tune/measure/patches.h"

/* Writes the bias for `rounded`, in place of the float layer's weights and bias. */
void qp_correct_bias(const qp_patches *patches, const qp_ir_op *layer, const qp_ir_weights *rounded,
                     float *bias);

#endif
