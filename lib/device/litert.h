/* LiteRT and TensorFlow Lite 2.19, with the built-in, the reference and XNNPACK's kernels. It has
 * what all three run correctly, less what TensorFlow Lite Micro would run and get wrong. */
#ifndef QP_DEVICE_LITERT_H
#define QP_DEVICE_LITERT_H

#include "lib/device/device.h"

extern const qp_device qp_litert;

#endif
