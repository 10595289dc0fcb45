/* Arm's Ethos-U NPUs, as Vela 5.2 compiles for them. What Vela leaves runs in TensorFlow Lite
 * Micro, and so does the whole file before it is compiled. */
#ifndef QP_DEVICE_ETHOS_H
#define QP_DEVICE_ETHOS_H

#include "lib/device/device.h"

qp_device *qp_ethos_u55(qp_ctx *ctx); /* and the U65, which has the same operators */
qp_device *qp_ethos_u85(qp_ctx *ctx);

#endif
