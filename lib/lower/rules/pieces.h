/* Does an op's work in pieces, with ops that only move or combine elements. These keep their
 * operand's grid, so they serve the float model and the quantized one alike. */
#ifndef QP_LOWER_RULES_PIECES_H
#define QP_LOWER_RULES_PIECES_H

#include "lib/device/device.h"
#include "lib/ir/rewrite.h"

/* Joins any number of parts, with as many concatenations as the device needs. */
qp_ir_value *qp_join(qp_ir *ir, const qp_device *device, qp_ir_values parts, int axis);

/* That for a concatenation of too many operands. The device is the IR's `rule_data`. */
qp_ir_rule qp_join_in_batches;

/* Combines the halves of each reduced axis with an elementwise op, until one element is left. */
qp_ir_value *qp_reduce_by_halves(qp_ir *ir, const qp_ir_op *reduction);

/* Applies `reduce` to each run of neighbouring axes that the op reduces. It gets a tensor
 * [1, the axes before, the run, the axes after]. */
qp_ir_value *qp_reduce_by_runs(qp_ir *ir, const qp_ir_op *reduction,
                               qp_ir_value *(*reduce)(qp_ir *ir, const qp_ir_op *reduction,
                                                      qp_ir_value *x));

/* A pool over all of axis 2 and, with `is_whole`, of axis 1. */
qp_ir_value *qp_pool_across(qp_ir *ir, qp_ir_code code, qp_ir_value *x, bool is_whole);

/* Whether a reduction is over the pixels of images that one pool can cover. */
bool qp_reduces_pixels(const qp_ir_op *reduction);

#endif
