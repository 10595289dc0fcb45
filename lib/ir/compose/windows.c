#include "lib/ir/compose/windows.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/window.h"

qp_ir_value *qp_ir_convolve(qp_ir *ir, qp_ir_value *x, qp_ir_value *weights, qp_ir_window window)
{
    bool is_depthwise = weights->shape.dims[2] == 1 && qp_ir_channels(x) > 1;
    qp_ir_draft draft = { is_depthwise ? QP_IR_DEPTHWISE : QP_IR_CONV, QP_IR_IN(x, weights) };
    draft.params.window = window;
    return qp_ir_add(ir, &draft);
}

/* Runtimes have neither dilation nor explicit padding for it. So the weights are spread, and the
 * padding is cut off the result. */
qp_ir_value *qp_ir_convolve_transposed(qp_ir *ir, qp_ir_value *x, qp_ir_value *weights,
                                       qp_ir_window window, const qp_shape *shape)
{
    qp_ir_draft draft = { QP_IR_TRANSPOSED_CONV, .shape = *shape };
    qp_ir_window *w = &draft.params.window;
    *w = window;
    qp_ir_slide(ir, w, qp_ir_new_value(ir, QP_FLOAT32, shape));
    bool cuts = !qp_ir_is_padded_same(w, shape);
    for (int side = 0; side < 2; side++) {
        if (w->dilation[side] > 1)
            weights = qp_ir_spread(ir, weights, side, w->dilation[side]);
        w->size[side] = (int32_t)weights->shape.dims[side];
        w->dilation[side] = 1;
        if (cuts) {
            draft.shape.dims[side + 1] += (int64_t)w->before[side] + w->after[side];
            w->before[side] = w->after[side] = 0;
        }
    }
    draft.in = (qp_ir_value *[]){ x, weights };
    draft.in_count = 2;
    qp_ir_value *y = qp_ir_add(ir, &draft);
    for (int side = 0; cuts && side < 2; side++)
        y = qp_ir_slice_axis(ir, y, side + 1, window.before[side], shape->dims[side + 1], 1);
    return y;
}

int64_t qp_ir_count_positions(qp_ir *ir, const qp_ir_window *w, int64_t size)
{
    return qp_ir_slide(ir, w, qp_ir_new_value(ir, QP_FLOAT32, QP_SHAPE(1, size, 1, 1))).dims[1];
}

qp_ir_values qp_ir_taps(qp_ir *ir, qp_ir_value *x, int axis, qp_ir_window w, qp_ir_value *fill)
{
    int64_t size = qp_ir_count_positions(ir, &w, x->shape.dims[axis]);
    int32_t before[QP_MAX_RANK] = { 0 }, after[QP_MAX_RANK] = { 0 };
    before[axis] = w.before[0];
    after[axis] = w.after[0];
    x = qp_ir_pad(ir, x, before, after, fill);
    qp_ir_values taps = { 0 };
    for (int64_t tap = 0; tap < w.size[0]; tap++)
        qp_push(ir->ctx, &taps,
                qp_ir_slice_axis(ir, x, axis, tap * w.dilation[0], size, w.stride[0]));
    return taps;
}

qp_ir_value *qp_ir_frames_of(qp_ir *ir, qp_ir_value *volume, int64_t group_size, qp_ir_window depth)
{
    const int64_t *d = volume->shape.dims;
    qp_ir_require(ir, d[4] % group_size == 0, "its weights do not fit its operand");
    qp_ir_value *x = qp_ir_reshape(
        ir, volume, QP_SHAPE(d[0], d[1], d[2] * d[3] * d[4] / group_size, group_size));
    x = qp_ir_concat(ir, qp_ir_taps(ir, x, 1, depth, NULL), 3);
    return qp_ir_reshape(ir, x,
                         QP_SHAPE(d[0] * x->shape.dims[1], d[2], d[3], d[4] * depth.size[0]));
}

qp_ir_value *qp_ir_frame_weights(qp_ir *ir, qp_ir_value *weights)
{
    const int64_t *w = weights->shape.dims;
    return qp_ir_reshape(ir, qp_ir_transpose(ir, weights, (int32_t[]){ 1, 2, 0, 3, 4 }),
                         QP_SHAPE(w[1], w[2], w[0] * w[3], w[4]));
}

qp_ir_value *qp_ir_volume_of(qp_ir *ir, qp_ir_value *frames, int64_t batch)
{
    const int64_t *d = frames->shape.dims;
    return qp_ir_reshape(ir, frames, QP_SHAPE(batch, d[0] / batch, d[1], d[2], d[3]));
}

qp_shape qp_ir_image_of_axes(const qp_shape *shape, int first, int last)
{
    return *QP_SHAPE((int64_t)qp_shape_product(shape, 0, first), shape->dims[first],
                     last > first ? shape->dims[last] : 1,
                     (int64_t)qp_shape_product(shape, last + 1, shape->rank));
}

qp_ir_value *qp_ir_pool(qp_ir *ir, qp_ir_code code, qp_ir_value *x, int first, int last,
                        qp_ir_window w, bool pads_first)
{
    if (w.size[0] == 1 && w.stride[0] == 1 && w.size[1] == 1 && w.stride[1] == 1 &&
        qp_ir_is_unpadded(&w))
        return x;
    qp_shape shape = x->shape, image = qp_ir_image_of_axes(&shape, first, last);
    x = qp_ir_reshape(ir, x, &image);
    if (pads_first) {
        bool takes_largest = qp_ir_table[code].traits & QP_IR_TAKES_LARGEST;
        x = qp_ir_pad(ir, x, (int32_t[]){ 0, w.before[0], w.before[1], 0 },
                      (int32_t[]){ 0, w.after[0], w.after[1], 0 },
                      takes_largest ? qp_ir_scalar(ir, x->dtype, QP_NEVER_LARGEST) : NULL);
        w.before[0] = w.before[1] = w.after[0] = w.after[1] = 0;
    }
    qp_ir_draft draft = { code, QP_IR_IN(x) };
    draft.params.window = w;
    qp_ir_value *y = qp_ir_add(ir, &draft);
    shape.dims[last] = y->shape.dims[2];
    shape.dims[first] = y->shape.dims[1];
    return qp_ir_reshape(ir, y, &shape);
}
