#include "lib/device/device.h"

qp_device *qp_derive_device(qp_ctx *ctx, const qp_device *base,
                            const qp_kernel_change changes[QP_OPERATOR_COUNT])
{
    qp_kernel *kernels = qp_new_array(ctx, qp_kernel, QP_OPERATOR_COUNT);
    for (size_t i = 0; i < QP_OPERATOR_COUNT; i++) {
        kernels[i] = base->kernels[i];
        kernels[i].types &= ~changes[i].lacks;
        kernels[i].rules |= changes[i].rules;
        if (changes[i].most_axes)
            kernels[i].most_axes = changes[i].most_axes;
    }
    qp_device *device = qp_new(ctx, qp_device);
    *device = *base;
    device->kernels = kernels;
    return device;
}
