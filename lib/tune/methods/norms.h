/* Makes layer norms and their like fit for integers, in two ways.
 *
 * The special tokens of a transformer differ widely in size from the others. A variance spans the
 * square of that spread, which is more than even 16 bits resolve. So each row x is first brought
 * near unit size, by f = 1 / (max |x| + c):
 *
 *     1 / sqrt(mean(x^2) + epsilon) = f / sqrt(mean((f x)^2) + epsilon f^2)
 *
 * That holds for any f, so the rounding of f costs nothing.
 *
 * In any other norm, a tensor of squares would round most of them to zero beside an outlier's. So
 * each row is multiplied by itself as a matrix, which sums the squares before it rounds. */
#ifndef QP_TUNE_METHODS_NORMS_H
#define QP_TUNE_METHODS_NORMS_H

#include "lib/device/device.h"
#include "lib/execute/samples.h"

/* The IR is simplified, and not yet legalized. A few of the samples show which rows are uneven. */
void qp_tune_norms(qp_ir *ir, const qp_device *device, const qp_samples *samples);

#endif
