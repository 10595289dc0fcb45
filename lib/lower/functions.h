/* Elementwise functions of one operand that the runtime has no kernel for, such as mish. In
 * integers they become a table, and in float the ops that they were fused from. */
#ifndef QP_LOWER_FUNCTIONS_H
#define QP_LOWER_FUNCTIONS_H

#include "lib/device/device.h"
#include "lib/ir/build.h"

/* Looks each code of `x` up in a table of what the float op `function` gives for it. A constant
 * second operand gets a table for each of its elements. */
qp_ir_value *qp_add_table(qp_ir *ir, const qp_device *device, const qp_ir_op *function,
                          qp_ir_value *x, qp_quantization result);

/* Writes out the steps of a function in float. */
qp_ir_value *qp_add_steps(qp_ir *ir, const qp_ir_op *function, qp_ir_value *x);

#endif
