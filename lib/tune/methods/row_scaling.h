/* Makes layer norms and their like fit for integers where their rows differ widely in size, as the
 * special tokens of a transformer do from the others. A variance spans the square of that spread,
 * which is more than even 16 bits resolve.
 *
 * So each row x is first brought near unit size, by f = 1 / (max |x| + c). Then
 * 1 / sqrt(mean(x^2) + epsilon) = f / sqrt(mean((f x)^2) + epsilon f^2). That holds for any f, so
 * the rounding of f costs nothing. */
#ifndef QP_TUNE_METHODS_ROW_SCALING_H
#define QP_TUNE_METHODS_ROW_SCALING_H

#include "lib/execute/samples.h"

/* The IR is simplified, and not yet legalized. A few of the samples show which norms need it. */
void qp_scale_uneven_rows(qp_ir *ir, const qp_samples *samples);

#endif
