/* Keeps TensorFlow Lite's built-in kernels from overwriting a tensor that is still needed.
 *
 * Their memory planner gives the result of a RESHAPE its operand's memory. It also lets a few
 * operators write over an operand, if that operand has no other reader, and neither has the first
 * tensor that lived in that memory. It does not look at the tensors between those two:
 *
 *     t = ADD(a, b)     in the memory of a, which has one reader
 *     r = RESHAPE(t)    in the same memory
 *     y = MUL(r, c)     overwrites t, whatever else reads that
 *
 * There, the last op gets a copy of its operand. */
#ifndef QP_LOWER_IN_PLACE_H
#define QP_LOWER_IN_PLACE_H

#include "lib/device/device.h"

/* `file` is a pruned quantized model, and is pruned again. */
void qp_protect_shared_memory(qp_ir *file, const qp_device *device);

#endif
