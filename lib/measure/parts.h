/* Finds the parts of an output, each of which must stay close to float by itself. One ratio for the
 * whole would hide that scores from 0 to 1 are lost beside boxes in pixels.
 *
 * A part is one of the tensors that the output joins. The columns of a regression are parts
 * too, since each may have its own unit. */
#ifndef QP_MEASURE_PARTS_H
#define QP_MEASURE_PARTS_H

#include "lib/ir/ir.h"

/* The last part also holds all those that there is no number for. */
enum { QP_MOST_OUTPUT_PARTS = 256 };

/* Returns the part of each element of a real output, and sets the number of parts. */
const uint8_t *qp_find_parts(const qp_ir *ir, const qp_ir_value *output, bool splits_columns,
                             size_t *count);

#endif
