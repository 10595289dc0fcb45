/* Finds the values whose last bit matters. 41 * (1 / 41) is just under 1, and a floor, a cast to
 * integers or a comparison turns that into a whole step.
 *
 * A trained layer's sums round differently in every runtime, so the search ends at such a layer,
 * and leaves out the bias and the batch norm that fold into it. */
#ifndef QP_SIMPLIFY_DECISIONS_H
#define QP_SIMPLIFY_DECISIONS_H

#include "lib/ir/ir.h"

/* Sets `is_exact` on those values. */
void qp_mark_exact_values(qp_ir *ir);

#endif
