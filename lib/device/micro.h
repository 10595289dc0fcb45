/* TensorFlow Lite Micro, with its reference kernels and with CMSIS-NN. It has what LiteRT has, less
 * what either of those refuses. */
#ifndef QP_DEVICE_MICRO_H
#define QP_DEVICE_MICRO_H

#include "lib/device/device.h"

qp_device *qp_micro(qp_ctx *ctx);

#endif
