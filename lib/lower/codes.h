/* Builds an op of the quantized model from others that give the same codes, where the device lacks
 * it at that width, gets it wrong, or would run it on the CPU beside an NPU. */
#ifndef QP_LOWER_CODES_H
#define QP_LOWER_CODES_H

#include "lib/device/device.h"

/* `result` is that of the op that was just added. Returns it, or what is to be used instead. */
qp_ir_value *qp_fit_to_device(qp_ir *ir, const qp_device *device, qp_ir_value *result);

/* A grouped convolution as one convolution for each group. */
qp_ir_value *qp_split_groups(qp_ir *ir, const qp_device *device, const qp_ir_op *layer);

#endif
