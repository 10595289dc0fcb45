#include "lib/device/micro.h"

#include "lib/device/litert.h"

/* An operator without a row is as in LiteRT. */
/* clang-format off */
static const qp_kernel_change changes[QP_OPERATOR_COUNT] = {
    [QP_IR_GELU]            = { .lacks = UINT32_MAX },
    [QP_IR_GELU_BY_TANH]    = { .lacks = UINT32_MAX },
};
/* clang-format on */

qp_device *qp_micro(qp_ctx *ctx)
{
    qp_device *device = qp_derive_device(ctx, &qp_litert, changes);
    device->name = "TensorFlow Lite Micro";
    device->is_for_micro = true;
    return device;
}
