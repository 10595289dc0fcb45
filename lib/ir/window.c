#include "lib/ir/window.h"

int64_t qp_ir_window_reach(const qp_ir_window *window, int side)
{
    return ((int64_t)window->size[side] - 1) * window->dilation[side] + 1;
}

void qp_ir_require_image(qp_ir *ir, const qp_ir_value *image)
{
    qp_ir_require(ir, image->shape.rank == 4 && image->count > 0 && !qp_ir_is_integer(image),
                  "its operand is not a batch of images of real numbers");
}

qp_shape qp_ir_slide(qp_ir *ir, const qp_ir_window *w, const qp_ir_value *image)
{
    qp_ir_require_image(ir, image);
    qp_shape shape = image->shape;
    for (int side = 0; side < 2; side++) {
        int64_t room =
            shape.dims[side + 1] + w->before[side] + w->after[side] - qp_ir_window_reach(w, side);
        qp_ir_require(ir,
                      w->size[side] > 0 && w->stride[side] > 0 && w->dilation[side] > 0 &&
                          w->before[side] >= 0 && w->after[side] >= 0 && room >= 0,
                      "its window does not fit its image");
        shape.dims[side + 1] = room / w->stride[side] + 1;
    }
    return shape;
}

void qp_ir_pad_same(qp_ir_window *w, const qp_shape *image)
{
    for (int side = 0; side < 2; side++) {
        int64_t size = image->dims[side + 1], stride = w->stride[side];
        int64_t total = (size - 1) / stride * stride + qp_ir_window_reach(w, side) - size;
        total = total < 0 ? 0 : total > INT32_MAX ? INT32_MAX : total;
        w->before[side] = (int32_t)(total / 2);
        w->after[side] = (int32_t)(total - total / 2);
    }
}

bool qp_ir_is_unpadded(const qp_ir_window *w)
{
    return !(w->before[0] || w->before[1] || w->after[0] || w->after[1]);
}

/* Padding after the last window's end makes no difference. */
bool qp_ir_is_padded_same(const qp_ir_window *w, const qp_shape *image)
{
    qp_ir_window same = *w;
    qp_ir_pad_same(&same, image);
    for (int side = 0; side < 2; side++) {
        int64_t start = image->dims[side + 1] + w->before[side] - qp_ir_window_reach(w, side);
        if (same.before[side] != w->before[side] || (start + same.after[side]) / w->stride[side] !=
                                                        (start + w->after[side]) / w->stride[side])
            return false;
    }
    return true;
}
