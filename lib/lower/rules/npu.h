/* Writes ops that the device's NPU would leave to the CPU in terms of those that it takes. Each op
 * on the CPU is slow, and also cuts the NPU's work in two. */
#ifndef QP_LOWER_RULES_NPU_H
#define QP_LOWER_RULES_NPU_H

#include "lib/device/device.h"
#include "lib/ir/rewrite.h"

/* The device is the IR's `rule_data`. */
qp_ir_rule qp_keep_on_npu;

/* Whether the NPU takes a convolution only once its padding is an op of its own. */
bool qp_fits_npu_unpadded(const qp_device *device, const qp_ir_op *op);

#endif
