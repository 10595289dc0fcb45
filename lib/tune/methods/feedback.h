/* Rounds weights with error feedback, as GPTQ does. Inputs are correlated, so the weights that are
 * not rounded yet can make up for the errors of those that are.
 *
 * With the inputs' covariance L L^T, the error of a channel's result is the sum over k of
 * (L[k][k] e[k] + the sum over j > k of L[j][k] e[j])^2. So the rows are rounded from the last to
 * the first, each to cancel its term. Those with the most variance come last, and so are rounded
 * first.
 */
#ifndef QP_TUNE_METHODS_FEEDBACK_H
#define QP_TUNE_METHODS_FEEDBACK_H

#include "lib/measure/statistics/patches.h"

/* Fills the codes of `rounded`. Before that, it searches near each channel's scale for the one with
 * which this rounding errs least. */
void qp_round_with_feedback(const qp_patches *patches, const float *weights,
                            qp_ir_weights *rounded);

#endif
