/* An output that a network casts to uint8 is a picture or a mask. Its levels are amounts and not
 * indices, so one that is a level off is a small error and not a wrong answer.
 *
 *     before:  output = move(cast(x, uint8))
 *     after:   output = move(floor(clip(x, 0, 255))), marked `is_bytes`
 *
 * The output is then quantized and measured as real numbers are, and the file still gives uint8. A
 * number outside 0 to 255, whose cast is undefined, saturates. */
#ifndef QP_SIMPLIFY_BYTES_H
#define QP_SIMPLIFY_BYTES_H

#include "lib/ir/ir.h"

/* Call it before the model's outputs are recorded. */
void qp_keep_bytes_real(qp_ir *ir);

/* Marks the values that such outputs are rearrangements of. Call it once no more rearrangements are
 * moved past other ops. */
void qp_mark_sources_of_bytes(qp_ir *ir);

#endif
