/* Layers, pools, and other operators on images. */
#include "lib/tflite/read/operators/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/parts.h"
#include "lib/ir/compose/products.h"
#include "lib/ir/compose/windows.h"
#include "lib/ir/window.h"

enum { TO_SPACE = 1 }; /* a variant */

/* Layers and pools */

static qp_ir_value *weights_at(qp_lite_call *c, size_t slot, int rank)
{
    qp_ir_value *weights = qp_lite_in(c, slot);
    qp_ir_require(c->ir, weights->data || rank == 2,
                  "its weights depend on the values of the inputs");
    qp_ir_require(c->ir, weights->shape.rank == rank && weights->count,
                  "its weights are empty, or have the wrong rank");
    return weights;
}

/* The file has the output channels first, or the one input channel of a depthwise convolution. */
static qp_ir_value *filters_at(qp_lite_call *c, size_t slot)
{
    return qp_ir_transpose(c->ir, weights_at(c, slot, 4),
                           c->code == QP_IR_DEPTHWISE ? (int32_t[]){ 1, 2, 0, 3 }
                                                      : (int32_t[]){ 1, 2, 3, 0 });
}

static qp_ir_value *add_bias(qp_lite_call *c, qp_ir_value *y, size_t slot)
{
    qp_ir_value *bias = qp_lite_optional(c, slot);
    if (!bias)
        return y;
    qp_ir_require(c->ir, bias->count == qp_ir_channels(y), "its bias does not fit its weights");
    return qp_ir_binary(c->ir, QP_IR_ADD, y,
                        qp_ir_reshape(c->ir, bias, &QP_VECTOR_SHAPE(bias->count)));
}

static qp_ir_window pad_window(qp_lite_call *c, qp_ir_window w, bool is_valid,
                               const qp_shape *image)
{
    qp_ir_require_image(c->ir, qp_ir_new_value(c->ir, QP_FLOAT32, image));
    for (int side = 0; side < 2; side++)
        qp_ir_require(c->ir, w.size[side] > 0 && w.stride[side] > 0 && w.dilation[side] > 0,
                      "its window's size, stride or dilation is not positive");
    if (!is_valid)
        qp_ir_pad_same(&w, image);
    return w;
}

static qp_ir_window read_window(qp_lite_call *c, int64_t height, int64_t width,
                                const qp_shape *image)
{
    qp_ir_window w = { .size = { (int32_t)height, (int32_t)width },
                       .stride = { qp_lite_option(c, QP_FIELD_STRIDE_Y),
                                   qp_lite_option(c, QP_FIELD_STRIDE_X) },
                       .dilation = { qp_lite_option(c, QP_FIELD_DILATION_Y),
                                     qp_lite_option(c, QP_FIELD_DILATION_X) } };
    return pad_window(c, w, qp_lite_flag(c, QP_FIELD_PADDING), image);
}

static qp_ir_value *convolve(qp_lite_call *c, qp_ir_value *x, qp_ir_value *weights)
{
    const int64_t *w = weights->shape.dims;
    return add_bias(c, qp_ir_convolve(c->ir, x, weights, read_window(c, w[0], w[1], &x->shape)), 2);
}

static qp_ir_value *conv(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0), *weights = filters_at(c, 1);
    /* The runtime takes the depth multiplier from the shapes too. */
    qp_lite_option(c, QP_FIELD_DEPTH_MULTIPLIER);
    qp_ir_require(c->ir, c->code != QP_IR_DEPTHWISE || weights->shape.dims[2] == 1,
                  "its weights do not fit the channels of its operand");
    return convolve(c, x, weights);
}

static qp_ir_value *conv_3d(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0), *weights = weights_at(c, 1, 5);
    qp_ir_require(c->ir, x->shape.rank == 5 && x->count,
                  "its operand is empty, or has the wrong rank");
    qp_ir_window depth = { .size = { (int32_t)weights->shape.dims[0], 1 },
                           .stride = { qp_lite_option(c, QP_FIELD_STRIDE_Z), 1 },
                           .dilation = { qp_lite_option(c, QP_FIELD_DILATION_Z), 1 } };
    depth = pad_window(c, depth, qp_lite_flag(c, QP_FIELD_PADDING),
                       QP_SHAPE(1, x->shape.dims[1], 1, 1));
    qp_ir_value *frames = qp_ir_frames_of(c->ir, x, weights->shape.dims[3], depth);
    return qp_ir_volume_of(c->ir, convolve(c, frames, qp_ir_frame_weights(c->ir, weights)),
                           x->shape.dims[0]);
}

static qp_ir_value *transposed_conv(qp_lite_call *c)
{
    qp_shape shape = qp_lite_list_at(c, 0);
    qp_ir_value *weights = filters_at(c, 1), *x = qp_lite_in(c, 2);
    qp_ir_window w = read_window(c, weights->shape.dims[0], weights->shape.dims[1], &shape);
    return add_bias(c, qp_ir_convolve_transposed(c->ir, x, weights, w, &shape), 3);
}

/* MediaPipe's options are a C struct of the padding and the two strides. */
static qp_ir_value *mediapipe_transposed_conv(qp_lite_call *c)
{
    enum { SAME = 1, VALID };
    int32_t options[3];
    qp_str bytes = qp_flat_bytes(c->node->table, OPERATOR_CUSTOM_OPTIONS);
    qp_ir_require(c->ir, bytes.size == sizeof options,
                  "its options are not a padding and two strides");
    memcpy(options, bytes.data, sizeof options);
    qp_ir_require(c->ir, options[0] == SAME || options[0] == VALID,
                  "its padding is neither SAME nor VALID");
    qp_ir_value *x = qp_lite_in(c, 0), *weights = filters_at(c, 1);
    qp_shape shape = c->node->outputs.items[0]->shape;
    shape.dims[0] = x->shape.dims[0];
    qp_ir_require(c->ir, shape.rank == 4, "its result is not a batch of images");
    qp_ir_window w = { .size = { (int32_t)weights->shape.dims[0], (int32_t)weights->shape.dims[1] },
                       .stride = { options[2], options[1] },
                       .dilation = { 1, 1 } };
    w = pad_window(c, w, options[0] == VALID, &shape);
    return add_bias(c, qp_ir_convolve_transposed(c->ir, x, weights, w, &shape), 2);
}

/* Unless it keeps its axes, it cuts its operand into rows as long as the weights'. */
static qp_ir_value *dense(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0), *weights = weights_at(c, 1, 2);
    bool keeps_axes = qp_lite_flag(c, QP_FIELD_KEEPS_AXES), is_vector = x->shape.rank < 2;
    int64_t depth = weights->shape.dims[1];
    if (!keeps_axes || is_vector)
        x = qp_ir_reshape(c->ir, x, QP_SHAPE((int64_t)x->count / depth, depth));
    qp_ir_value *y = add_bias(c, qp_ir_multiply(c->ir, x, qp_ir_move_to_end(c->ir, weights, 0)), 2);
    return keeps_axes && is_vector ? qp_ir_remove_axes(c->ir, y, 1) : y;
}

static qp_ir_value *matrices_at(qp_lite_call *c, size_t slot, qp_option_field transposes)
{
    qp_ir_value *x = qp_lite_in(c, slot);
    int rows = qp_ir_resolve_axis(c->ir, -2, x->shape.rank);
    return qp_lite_flag(c, transposes) ? qp_ir_move_to_end(c->ir, x, rows) : x;
}

static qp_ir_value *matmul(qp_lite_call *c)
{
    qp_ir_value *left = matrices_at(c, 0, QP_FIELD_TRANSPOSES_LEFT);
    return qp_ir_multiply(c->ir, left, matrices_at(c, 1, QP_FIELD_TRANSPOSES_RIGHT));
}

static qp_ir_value *pool(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    qp_ir_window w = read_window(c, qp_lite_option(c, QP_FIELD_HEIGHT),
                                 qp_lite_option(c, QP_FIELD_WIDTH), &x->shape);
    return qp_ir_pool(c->ir, c->code, x, 1, 2, w, false);
}

/* Images */

static qp_ir_value *resize(qp_lite_call *c)
{
    qp_ir_value *x = qp_lite_in(c, 0);
    qp_shape size = qp_lite_list_at(c, 1);
    qp_ir_require_image(c->ir, x);
    qp_ir_require(c->ir, size.rank == 2 && qp_ir_is_real(x),
                  "it does not resize real numbers to a pair of sizes");
    qp_ir_draft draft = { c->code, QP_IR_IN(x),
                          .shape = *QP_SHAPE(x->shape.dims[0], size.dims[0], size.dims[1],
                                             x->shape.dims[3]) };
    draft.params.resize.align_corners = qp_lite_flag(c, QP_FIELD_ALIGN_CORNERS);
    draft.params.resize.half_pixel_centers = qp_lite_flag(c, QP_FIELD_HALF_PIXELS);
    bool shifts = draft.params.resize.align_corners && draft.params.resize.half_pixel_centers;
    return qp_shapes_equal(&draft.shape, &x->shape) && !shifts ? x : qp_ir_add(c->ir, &draft);
}

static qp_ir_value *blocks(qp_lite_call *c)
{
    return qp_ir_move_blocks(c->ir, c->code, qp_lite_in(c, 0), qp_lite_list_at(c, 1),
                             qp_lite_in(c, 2));
}

static qp_ir_value *depth_and_space(qp_lite_call *c)
{
    return qp_ir_shuffle_pixels(c->ir, qp_lite_in(c, 0), qp_lite_option(c, QP_FIELD_BLOCK),
                                c->variant == TO_SPACE);
}

const qp_lite_row qp_lite_layer_rows[] = {
    ROW("CONV_2D,DEPTHWISE_CONV_2D", conv, .is_layer = true),
    ROW("CONV_3D", conv_3d, .is_layer = true),
    ROW("TRANSPOSE_CONV", transposed_conv, .is_layer = true),
    ROW("custom Convolution2DTransposeBias", mediapipe_transposed_conv, .is_layer = true),
    ROW("FULLY_CONNECTED", dense, .is_layer = true),
    ROW("BATCH_MATMUL", matmul, .is_layer = true),
    ROW("MAX_POOL_2D,AVERAGE_POOL_2D", pool),
    ROW("RESIZE_BILINEAR,RESIZE_NEAREST_NEIGHBOR", resize),
    ROW("SPACE_TO_BATCH_ND,BATCH_TO_SPACE_ND", blocks),
    ROW("SPACE_TO_DEPTH", depth_and_space),
    ROW("DEPTH_TO_SPACE", depth_and_space, .variant = TO_SPACE),
    { 0 },
};
