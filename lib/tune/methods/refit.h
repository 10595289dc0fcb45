/* Refits a layer's weights to the operand that it gets in the quantized model, so that it undoes
 * what it can of the errors before it. With X that operand and D the float one less X, it is a
 * ridge regression: W += (cov(X, X) + lambda I)^-1 cov(X, D) W. The fewer pixels there are for each
 * weight, the larger lambda is. */
#ifndef QP_TUNE_METHODS_REFIT_H
#define QP_TUNE_METHODS_REFIT_H

#include "lib/measure/statistics/patches.h"

/* `weights` is a copy of the float ones. The layer's depth is at most QP_MOST_COVARIANCE_ROWS. */
void qp_refit_weights(const qp_patches *patches, float *weights);

#endif
