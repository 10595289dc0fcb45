/* TensorFlow Lite has no int64 kernel for a few ops, such as division, so the file computes them in
 * int32. An input whose values reach such an op becomes int32 too. The file then takes no number
 * that it would silently cut short. */
#ifndef QP_LOWER_RULES_NARROW_INPUTS_H
#define QP_LOWER_RULES_NARROW_INPUTS_H

#include "lib/ir/ir.h"

/* Makes a cast with `must_fit` the only reader of each such input. In the float model that cast
 * checks the samples, and qp_lower gives the file's input its type. */
void qp_narrow_inputs(qp_ir *ir);

/* For a device that cannot cast int64, uint8 or uint16: all such values become int32, the inputs
 * and outputs too. A sample for which an int64 does not fit is refused. */
void qp_narrow_all_integers(qp_ir *ir);

#endif
