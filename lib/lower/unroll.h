/* Writes out the steps of a quantized loop, for a device that has no WHILE. */
#ifndef QP_LOWER_UNROLL_H
#define QP_LOWER_UNROLL_H

#include "lib/device/device.h"
#include "lib/ir/rewrite.h"

/* Adds a copy of the body for each step, and sets the replacement of each AFTER_LOOP's result. */
void qp_unroll_loop(qp_ir *ir, const qp_device *device, qp_ir_readers body,
                    qp_ir_readers after_loop);

#endif
