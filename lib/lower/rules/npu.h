/* Writes ops that the device's NPU would leave to the CPU in terms of those that it takes. Each op
 * on the CPU is slow, and also cuts the NPU's work in two. */
#ifndef QP_LOWER_RULES_NPU_H
#define QP_LOWER_RULES_NPU_H

#include "lib/device/device.h"
#include "lib/ir/rewrite.h"

/* The device is the IR's `rule_data`. */
qp_ir_rule qp_keep_on_npu;

/* Whether the NPU takes a convolution or a pool only if that has no padding. */
bool qp_fits_npu_only_unpadded(const qp_device *device, const qp_ir_op *op);

/* The NPU's compiler merges a pad into such an op, and then fails. So the zeros are joined on. */
qp_ir_rule qp_pad_by_joining;

#endif
