/* Finds the ops that decide an index or a whole level. A floor turns the least error into a whole
 * step: 3 on a grid may be 2.99, and that picks row 2. So these ops stay in float. */
#ifndef QP_QUANTIZE_EXACT_H
#define QP_QUANTIZE_EXACT_H

#include "lib/ir/ir.h"

/* By the id of an op, whether it is one of these:
 * - a floor, a remainder or a cast of reals to integers. Legalizing has written a ceiling and a
 *   rounding as floors. The levels of a picture that an output gives as uint8 do not count;
 * - a comparison whose truth values become integers, as in Bucketize, unless it follows a layer,
 *   whose own error is larger;
 * - the arithmetic that leads to one, back to a layer, a quantizer or an input;
 * - an op that joins the results of such ops, as x - floor(x) does. */
bool *qp_find_exact_ops(const qp_ir *ir);

#endif
