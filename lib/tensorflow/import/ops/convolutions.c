/* Convolutions, and the patches that one reads. Those of volumes become ones of images. */
#include "lib/tensorflow/import/ops/families.h"

#include "lib/ir/compose/windows.h"
#include "lib/tensorflow/import/ops/image_operands.h"

/* Also reads the window, whose size is that of the weights. */
static qp_ir_value *weights_at(qp_translator *t, size_t slot, int rank, qp_node_window *node_window)
{
    qp_ir_value *weights = qp_in(t, slot);
    qp_ir_require(t->ir, weights->data || t->needs_shapes_only,
                  "its weights depend on the values of the inputs");
    qp_ir_require(t->ir, weights->shape.rank == rank && weights->count,
                  "its weights are empty, or have the wrong rank");
    *node_window = qp_read_node_window(t, rank, "", "dilations");
    for (int axis = 1; axis < rank - 1; axis++)
        node_window->size[axis] = (int32_t)weights->shape.dims[axis - 1];
    return weights;
}

static qp_ir_value *conv(qp_translator *t)
{
    qp_node_window node_window;
    qp_ir_value *x = qp_in_image(t, 0, 4), *weights = weights_at(t, 1, 4, &node_window);
    const int64_t *w = weights->shape.dims;
    if (t->row->code == QP_IR_DEPTHWISE) {
        qp_ir_require(t->ir, w[2] == x->shape.dims[3], "its weights do not fit its operand");
        weights = qp_ir_reshape(t->ir, weights, QP_SHAPE(w[0], w[1], 1, w[2] * w[3]));
    }
    return qp_to_node_format(
        t, qp_ir_convolve(t->ir, x, weights, qp_window_of_axes(t, &node_window, 1, 2, &x->shape)));
}

/* The shape that a transposed convolution is given, with the channels last. */
static qp_shape result_shape(qp_translator *t, const qp_ir_value *x, const qp_ir_value *weights)
{
    qp_shape given = qp_in_list(t, 0), shape = given;
    int rank = x->shape.rank;
    if (given.rank == 2 && rank == 4)
        return *QP_SHAPE(x->shape.dims[0], given.dims[0], given.dims[1], weights->shape.dims[2]);
    qp_ir_require(t->ir, given.rank == rank, "the shape that it is given has the wrong rank");
    for (int axis = 1; qp_is_channels_first(t) && axis < rank; axis++)
        shape.dims[axis] = given.dims[axis + 1 < rank ? axis + 1 : 1];
    return qp_ir_new_value(t->ir, QP_FLOAT32, &shape)->shape;
}

static qp_ir_value *transposed_conv(qp_translator *t)
{
    qp_node_window node_window;
    qp_ir_value *x = qp_in_image(t, 2, 4), *weights = weights_at(t, 1, 4, &node_window);
    qp_shape shape = result_shape(t, x, weights);
    weights = qp_ir_transpose(t->ir, weights, (int32_t[]){ 0, 1, 3, 2 });
    return qp_to_node_format(
        t, qp_ir_convolve_transposed(t->ir, x, weights,
                                     qp_window_of_axes(t, &node_window, 1, 2, &shape), &shape));
}

/* The window of one axis of the node's window, on the first side. */
static qp_ir_window window_along(qp_translator *t, const qp_node_window *node_window, int axis,
                                 int64_t size)
{
    return qp_window_of_axes(t, node_window, axis, -1, QP_SHAPE(1, size, 1, 1));
}

static qp_ir_value *stack_taps(qp_translator *t, qp_ir_value *x, const qp_node_window *node_window,
                               int axis)
{
    qp_ir_window w = window_along(t, node_window, axis, x->shape.dims[axis]);
    return qp_ir_concat(t->ir, qp_ir_taps(t->ir, x, axis, w, NULL), x->shape.rank - 1);
}

static qp_ir_value *patches(qp_translator *t)
{
    qp_node_window node_window = qp_read_node_window(t, 4, "ksizes", "rates");
    return stack_taps(t, stack_taps(t, qp_in_image(t, 0, 4), &node_window, 2), &node_window, 1);
}

static qp_ir_value *conv_3d(qp_translator *t)
{
    qp_node_window node_window;
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_in_image(t, 0, 5), *weights = weights_at(t, 1, 5, &node_window);
    qp_ir_value *frames = qp_ir_frames_of(ir, x, weights->shape.dims[3],
                                          window_along(t, &node_window, 1, x->shape.dims[1]));
    qp_ir_value *y = qp_ir_convolve(ir, frames, qp_ir_frame_weights(ir, weights),
                                    qp_window_of_axes(t, &node_window, 2, 3, &frames->shape));
    return qp_to_node_format(t, qp_ir_volume_of(ir, y, x->shape.dims[0]));
}

/* Along the depth, it is a plain convolution of the spread operand with the reversed weights. */
static qp_ir_value *transposed_conv_3d(qp_translator *t)
{
    qp_node_window node_window;
    qp_ir *ir = t->ir;
    qp_ir_value *x = qp_in_image(t, 2, 5), *weights = weights_at(t, 1, 5, &node_window);
    qp_shape whole = result_shape(t, x, weights);
    const int64_t *d = whole.dims;
    qp_ir_window depth = window_along(t, &node_window, 1, d[1]);
    qp_ir_require(
        ir, d[0] == x->shape.dims[0] && qp_ir_count_positions(ir, &depth, d[1]) == x->shape.dims[1],
        "the shape that it is given does not fit its operand");
    x = qp_ir_spread(ir, x, 1, depth.stride[0]);
    depth.stride[0] = 1;
    depth.after[0] = (int32_t)(d[1] + depth.before[0] - x->shape.dims[1]);
    depth.before[0] = (int32_t)((int64_t)(depth.size[0] - 1) * depth.dilation[0] - depth.before[0]);
    weights = qp_ir_slice_axis(ir, weights, 0, depth.size[0] - 1, depth.size[0], -1);
    weights = qp_ir_frame_weights(ir, qp_ir_transpose(ir, weights, (int32_t[]){ 0, 1, 2, 4, 3 }));
    qp_shape shape = *QP_SHAPE(d[0] * d[1], d[2], d[3], d[4]);
    qp_ir_value *y =
        qp_ir_convolve_transposed(ir, qp_ir_frames_of(ir, x, x->shape.dims[4], depth), weights,
                                  qp_window_of_axes(t, &node_window, 2, 3, &shape), &shape);
    return qp_to_node_format(t, qp_ir_volume_of(ir, y, d[0]));
}

const qp_translation qp_convolution_translations[] = {
    { "Conv2D", conv, QP_IR_CONV, 0 },
    { "DepthwiseConv2dNative", conv, QP_IR_DEPTHWISE, 0 },
    { "Conv2DBackpropInput", transposed_conv, 0, 0 },
    { "Conv3D", conv_3d, 0, 0 },
    { "Conv3DBackpropInputV2", transposed_conv_3d, 0, 0 },
    { "ExtractImagePatches", patches, 0, 0 },
    { 0 },
};
