/* Writes an IR as text, for tests and for debugging:
 *
 *     %0 = input float32 [1x8]
 *     %1 = matmul(%0, const [8x4]) clamp(0, 6) float32 [1x4]
 *     %2 = mul(%1, 0.5) float32 [1x4]
 *     output y = %2
 *
 * It leaves out the ops' parameters, and the elements of constants that have several. */
#ifndef TESTS_SUPPORT_C_IR_PRINT_H
#define TESTS_SUPPORT_C_IR_PRINT_H

#include "lib/ir/ir.h"

qp_str qp_ir_print(const qp_ir *ir);

#endif
