/* Convolutions, pools and the other ops on images. Those on volumes become ones on images. */
#include "lib/import/ops/families.h"

#include "lib/ir/families/images.h"

/* The operand with its channels last, and a result back in the node's format. */
static qp_ir_value *image_at(qp_translator *t, size_t slot, int rank)
{
    qp_ir_value *x = qp_in(t, slot);
    qp_ir_require(t->ir, x->shape.rank == rank && x->count, "its operand has the wrong rank");
    return qp_is_channels_first(t) ? qp_move_to_end(t->ir, x, 1) : x;
}

static qp_ir_value *in_format(qp_translator *t, qp_ir_value *y)
{
    return qp_is_channels_first(t) ? qp_move_from_end(t->ir, y, 1) : y;
}

/* Takes the channels' entry of a list to its end. */
static void to_channels_last(const qp_translator *t, int32_t *list, int rank)
{
    if (!qp_is_channels_first(t))
        return;
    int32_t channels = list[1];
    memmove(list + 1, list + 2, (size_t)(rank - 2) * sizeof *list);
    list[rank - 1] = channels;
}

/* A window over all axes of an image or a volume, with the channels last. */
typedef struct extent {
    int32_t size[5], stride[5], dilation[5];
} extent;

static extent read_extent(qp_translator *t, int rank, const char *sizes, const char *dilations)
{
    extent e;
    int32_t *lists[] = { e.size, e.stride, e.dilation };
    const char *names[] = { sizes, "strides", dilations };
    for (size_t i = 0; i < QP_LENGTH(lists); i++) {
        qp_attr_integers(t, names[i], rank, 1, lists[i]);
        to_channels_last(t, lists[i], rank);
        for (int axis = 0; axis < rank; axis++)
            qp_ir_require(t->ir, lists[i][axis] > 0 && (axis || lists[i][axis] == 1),
                          "its window is empty, or runs over the batch");
    }
    return e;
}

/* The window of two axes of an extent, of which the second may be -1 for none. */
static qp_ir_window window_of(qp_translator *t, const extent *e, int first, int second,
                              const qp_shape *image)
{
    qp_ir_window w = { .size = { 1, 1 }, .stride = { 1, 1 }, .dilation = { 1, 1 } };
    for (int side = 0, axis = first; side < 2 && axis >= 0; side++, axis = second) {
        w.size[side] = e->size[axis];
        w.stride[side] = e->stride[axis];
        w.dilation[side] = e->dilation[axis];
    }
    qp_str padding = qp_attr_string(t->node, "padding");
    if (qp_str_is(padding, "SAME"))
        qp_ir_pad_same(&w, image);
    if (qp_str_is(padding, "EXPLICIT") && second >= 0) {
        int32_t pairs[8];
        qp_attr_integers(t, "explicit_paddings", 8, 0, pairs);
        const int32_t *height = pairs + (qp_is_channels_first(t) ? 4 : 2);
        for (size_t side = 0; side < 2; side++) {
            w.before[side] = height[2 * side];
            w.after[side] = height[2 * side + 1];
        }
    }
    return w;
}

static qp_ir_value *weights_at(qp_translator *t, size_t slot, int rank, extent *e)
{
    qp_ir_value *weights = qp_in(t, slot);
    qp_ir_require(t->ir, weights->data || t->needs_shapes_only,
                  "its weights depend on the values of the inputs");
    qp_ir_require(t->ir, weights->shape.rank == rank && weights->count,
                  "its weights have the wrong rank");
    *e = read_extent(t, rank, "", "dilations");
    for (int axis = 1; axis < rank - 1; axis++)
        e->size[axis] = (int32_t)weights->shape.dims[axis - 1];
    return weights;
}

static qp_ir_value *convolve(qp_ir *ir, qp_ir_value *x, qp_ir_value *weights, qp_ir_window window)
{
    bool is_depthwise = weights->shape.dims[2] == 1 && qp_ir_channels(x) > 1;
    qp_ir_draft draft = { is_depthwise ? QP_IR_DEPTHWISE : QP_IR_CONV, QP_IR_IN(x, weights) };
    draft.params.window = window;
    return qp_ir_add(ir, &draft);
}

static qp_ir_value *conv(qp_translator *t)
{
    extent e;
    qp_ir_value *x = image_at(t, 0, 4), *weights = weights_at(t, 1, 4, &e);
    const int64_t *w = weights->shape.dims;
    if (t->row->code == QP_IR_DEPTHWISE) {
        qp_ir_require(t->ir, w[2] == x->shape.dims[3], "its weights do not fit its operand");
        weights = qp_ir_reshape(t->ir, weights, QP_SHAPE(w[0], w[1], 1, w[2] * w[3]));
    }
    return in_format(t, convolve(t->ir, x, weights, window_of(t, &e, 1, 2, &x->shape)));
}

/* With `factor` - 1 zeros between each element of an axis and the next. */
static qp_ir_value *spread(qp_ir *ir, qp_ir_value *x, int axis, int32_t factor)
{
    qp_shape shape = x->shape;
    int64_t size = shape.dims[axis];
    x = qp_ir_reshape(ir, x,
                      QP_SHAPE((int64_t)qp_shape_product(&shape, 0, axis + 1),
                               (int64_t)qp_shape_product(&shape, axis + 1, shape.rank)));
    x = qp_ir_pad(ir, qp_ir_insert_axis(ir, x, 1), (int32_t[3]){ 0 },
                  (int32_t[]){ 0, factor - 1, 0 }, NULL);
    shape.dims[axis] *= factor;
    return qp_ir_slice_axis(ir, qp_ir_reshape(ir, x, &shape), axis, 0, (size - 1) * factor + 1, 1);
}

/* Runtimes have neither dilation nor explicit padding for it. So the weights are spread, and the
 * padding is cut off the result. */
static qp_ir_value *convolve_transposed(qp_ir *ir, qp_ir_value *x, qp_ir_value *weights,
                                        qp_ir_window window, const qp_shape *shape)
{
    qp_ir_draft draft = { QP_IR_TRANSPOSED_CONV, .shape = *shape };
    qp_ir_window *w = &draft.params.window;
    *w = window;
    qp_ir_slide(ir, w, qp_ir_new_value(ir, QP_FLOAT32, shape));
    bool cuts = !qp_ir_is_padded_same(w, shape);
    for (int side = 0; side < 2; side++) {
        if (w->dilation[side] > 1)
            weights = spread(ir, weights, side, w->dilation[side]);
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
    extent e;
    qp_ir_value *x = image_at(t, 2, 4), *weights = weights_at(t, 1, 4, &e);
    qp_shape shape = result_shape(t, x, weights);
    weights = qp_ir_transpose(t->ir, weights, (int32_t[]){ 0, 1, 3, 2 });
    return in_format(
        t, convolve_transposed(t->ir, x, weights, window_of(t, &e, 1, 2, &shape), &shape));
}

/* The window of one axis of an extent, on the first side. */
static qp_ir_window window_along(qp_translator *t, const extent *e, int axis, int64_t size)
{
    return window_of(t, e, axis, -1, QP_SHAPE(1, size, 1, 1));
}

static int64_t count_positions(qp_ir *ir, const qp_ir_window *w, int64_t size)
{
    return qp_ir_slide(ir, w, qp_ir_new_value(ir, QP_FLOAT32, QP_SHAPE(1, size, 1, 1))).dims[1];
}

/* For each tap of a window along one axis, what it sees; all joined along the channels. */
static qp_ir_value *join_taps(qp_ir *ir, qp_ir_value *x, int axis, qp_ir_window w)
{
    int64_t size = count_positions(ir, &w, x->shape.dims[axis]);
    int32_t before[QP_MAX_RANK] = { 0 }, after[QP_MAX_RANK] = { 0 };
    before[axis] = w.before[0];
    after[axis] = w.after[0];
    x = qp_ir_pad(ir, x, before, after, NULL);
    qp_ir_values taps = { 0 };
    for (int64_t tap = 0; tap < w.size[0]; tap++)
        qp_push(ir->ctx, &taps,
                qp_ir_slice_axis(ir, x, axis, tap * w.dilation[0], size, w.stride[0]));
    return qp_ir_concat(ir, taps, x->shape.rank - 1);
}

static qp_ir_value *stack_taps(qp_translator *t, qp_ir_value *x, const extent *e, int axis)
{
    return join_taps(t->ir, x, axis, window_along(t, e, axis, x->shape.dims[axis]));
}

static qp_ir_value *patches(qp_translator *t)
{
    extent e = read_extent(t, 4, "ksizes", "rates");
    return stack_taps(t, stack_taps(t, image_at(t, 0, 4), &e, 2), &e, 1);
}

/* A volume's frames are a batch of images, and the taps along its depth are more channels. */
static qp_ir_value *frames_of(qp_ir *ir, qp_ir_value *volume, int64_t group_size,
                              qp_ir_window depth)
{
    const int64_t *d = volume->shape.dims;
    qp_ir_require(ir, d[4] % group_size == 0, "its weights do not fit its operand");
    qp_ir_value *x = qp_ir_reshape(
        ir, volume, QP_SHAPE(d[0], d[1], d[2] * d[3] * d[4] / group_size, group_size));
    x = join_taps(ir, x, 1, depth);
    return qp_ir_reshape(ir, x,
                         QP_SHAPE(d[0] * x->shape.dims[1], d[2], d[3], d[4] * depth.size[0]));
}

/* From [depth, height, width, inputs, outputs], to suit such frames. */
static qp_ir_value *frame_weights(qp_ir *ir, qp_ir_value *weights)
{
    const int64_t *w = weights->shape.dims;
    return qp_ir_reshape(ir, qp_ir_transpose(ir, weights, (int32_t[]){ 1, 2, 0, 3, 4 }),
                         QP_SHAPE(w[1], w[2], w[0] * w[3], w[4]));
}

static qp_ir_value *volume_of(qp_ir *ir, qp_ir_value *frames, int64_t batch)
{
    const int64_t *d = frames->shape.dims;
    return qp_ir_reshape(ir, frames, QP_SHAPE(batch, d[0] / batch, d[1], d[2], d[3]));
}

static qp_ir_value *conv_3d(qp_translator *t)
{
    extent e;
    qp_ir *ir = t->ir;
    qp_ir_value *x = image_at(t, 0, 5), *weights = weights_at(t, 1, 5, &e);
    qp_ir_value *frames =
        frames_of(ir, x, weights->shape.dims[3], window_along(t, &e, 1, x->shape.dims[1]));
    qp_ir_value *y =
        convolve(ir, frames, frame_weights(ir, weights), window_of(t, &e, 2, 3, &frames->shape));
    return in_format(t, volume_of(ir, y, x->shape.dims[0]));
}

/* Along the depth, it is a plain convolution of the spread operand with the reversed weights. */
static qp_ir_value *transposed_conv_3d(qp_translator *t)
{
    extent e;
    qp_ir *ir = t->ir;
    qp_ir_value *x = image_at(t, 2, 5), *weights = weights_at(t, 1, 5, &e);
    qp_shape whole = result_shape(t, x, weights);
    const int64_t *d = whole.dims;
    qp_ir_window depth = window_along(t, &e, 1, d[1]);
    qp_ir_require(ir,
                  d[0] == x->shape.dims[0] && count_positions(ir, &depth, d[1]) == x->shape.dims[1],
                  "the shape that it is given does not fit its operand");
    x = spread(ir, x, 1, depth.stride[0]);
    depth.stride[0] = 1;
    depth.after[0] = (int32_t)(d[1] + depth.before[0] - x->shape.dims[1]);
    depth.before[0] = (int32_t)((int64_t)(depth.size[0] - 1) * depth.dilation[0] - depth.before[0]);
    weights = qp_ir_slice_axis(ir, weights, 0, depth.size[0] - 1, depth.size[0], -1);
    weights = frame_weights(ir, qp_ir_transpose(ir, weights, (int32_t[]){ 0, 1, 2, 4, 3 }));
    qp_shape shape = *QP_SHAPE(d[0] * d[1], d[2], d[3], d[4]);
    qp_ir_value *y = convolve_transposed(ir, frames_of(ir, x, x->shape.dims[4], depth), weights,
                                         window_of(t, &e, 2, 3, &shape), &shape);
    return in_format(t, volume_of(ir, y, d[0]));
}

/* Pools one axis, or two that follow each other. */
static qp_ir_value *pool_axes(qp_translator *t, qp_ir_value *x, const extent *e, int first,
                              int last)
{
    qp_shape shape = x->shape;
    if (e->size[first] == 1 && e->stride[first] == 1 && e->size[last] == 1 && e->stride[last] == 1)
        return x;
    x = qp_ir_reshape(t->ir, x,
                      QP_SHAPE((int64_t)qp_shape_product(&shape, 0, first), shape.dims[first],
                               last > first ? shape.dims[last] : 1,
                               (int64_t)qp_shape_product(&shape, last + 1, shape.rank)));
    qp_ir_window w = window_of(t, e, first, last > first ? last : -1, &x->shape);
    if (qp_str_is(qp_attr_string(t->node, "padding"), "EXPLICIT")) {
        x = qp_ir_pad(t->ir, x, (int32_t[]){ 0, w.before[0], w.before[1], 0 },
                      (int32_t[]){ 0, w.after[0], w.after[1], 0 },
                      qp_ir_scalar(t->ir, x->dtype, -0x1p127));
        w.before[0] = w.before[1] = w.after[0] = w.after[1] = 0;
    }
    qp_ir_draft draft = { t->row->code, QP_IR_IN(x) };
    draft.params.window = w;
    qp_ir_value *y = qp_ir_add(t->ir, &draft);
    shape.dims[last] = y->shape.dims[2];
    shape.dims[first] = y->shape.dims[1];
    return qp_ir_reshape(t->ir, y, &shape);
}

static qp_ir_value *pool(qp_translator *t)
{
    int rank = t->row->variant;
    extent e = read_extent(t, rank, "ksize", "");
    qp_ir_value *y = pool_axes(t, image_at(t, 0, rank), &e, rank - 3, rank - 2);
    y = rank == 5 ? pool_axes(t, y, &e, 1, 1) : y;
    return in_format(t, pool_axes(t, y, &e, rank - 1, rank - 1));
}

/* The blocks of one axis, or of two that follow each other. The axes before them count as batch. A
 * single axis is an image of one row, as in TensorFlow's own Conv1D. */
static qp_ir_value *blocks_of_axes(qp_translator *t, qp_ir_value *x, int first, int last)
{
    qp_shape shape = x->shape, block = qp_in_list(t, 1);
    int32_t before[QP_MAX_RANK], after[QP_MAX_RANK];
    qp_in_pairs(t, 2, block.rank, before, after);
    int64_t others = (int64_t)qp_shape_product(&shape, 1, first);
    x = qp_ir_reshape(t->ir, x,
                      QP_SHAPE(shape.dims[0] * others, last > first ? shape.dims[first] : 1,
                               shape.dims[last],
                               (int64_t)qp_shape_product(&shape, last + 1, shape.rank)));
    qp_ir_draft draft = { t->row->code, QP_IR_IN(x) };
    qp_ir_window *w = &draft.params.window;
    w->size[0] = 1;
    for (int axis = last, side = 1; axis >= first; axis--, side--) {
        w->size[side] = (int32_t)block.dims[axis - 1];
        w->before[side] = before[axis - 1];
        w->after[side] = after[axis - 1];
    }
    qp_ir_value *y = qp_ir_add(t->ir, &draft);
    shape.dims[0] = y->shape.dims[0] / others;
    shape.dims[first] = y->shape.dims[1];
    shape.dims[last] = y->shape.dims[2];
    return qp_ir_reshape(t->ir, y, &shape);
}

/* The first axis' blocks are the outermost in the batch. */
static qp_ir_value *blocks(qp_translator *t)
{
    qp_ir_value *x = qp_in(t, 0);
    int count = qp_in_list(t, 1).rank;
    qp_ir_require(t->ir, count >= 1 && count <= 3 && count < x->shape.rank && x->count,
                  "its blocks do not have between one and three of its operand's axes");
    if (count < 3)
        return blocks_of_axes(t, x, 1, count);
    return t->row->code == QP_IR_SPACE_TO_BATCH
               ? blocks_of_axes(t, blocks_of_axes(t, x, 2, 3), 1, 1)
               : blocks_of_axes(t, blocks_of_axes(t, x, 1, 1), 2, 3);
}

/* Both directions swap the two middle axes of [rows, width or block, block or width, channels]. */
static qp_ir_value *depth_and_space(qp_translator *t)
{
    qp_ir_value *x = image_at(t, 0, 4);
    const int64_t *d = x->shape.dims, b = qp_attr_int(t->node, "block_size", 0);
    bool to_space = t->row->variant;
    qp_ir_require(t->ir,
                  b > 0 && b <= INT16_MAX && (to_space ? d[3] % (b * b) : d[1] % b + d[2] % b) == 0,
                  "its blocks do not divide its operand");
    x = qp_ir_reshape(t->ir, x,
                      to_space ? QP_SHAPE(d[0] * d[1], d[2], b, d[3] / b)
                               : QP_SHAPE(d[0] * d[1] / b, b, d[2] / b, d[3] * b));
    x = qp_ir_transpose(t->ir, x, (int32_t[]){ 0, 2, 1, 3 });
    return in_format(t, qp_ir_reshape(t->ir, x,
                                      to_space ? QP_SHAPE(d[0], d[1] * b, d[2] * b, d[3] / b / b)
                                               : QP_SHAPE(d[0], d[1] / b, d[2] / b, d[3] * b * b)));
}

const qp_translation qp_image_translations[] = {
    { "Conv2D", conv, QP_IR_CONV, 0 },
    { "DepthwiseConv2dNative", conv, QP_IR_DEPTHWISE, 0 },
    { "Conv2DBackpropInput", transposed_conv, 0, 0 },
    { "Conv3D", conv_3d, 0, 0 },
    { "Conv3DBackpropInputV2", transposed_conv_3d, 0, 0 },
    { "ExtractImagePatches", patches, 0, 0 },
    { "MaxPool", pool, QP_IR_MAX_POOL, 4 },
    { "AvgPool", pool, QP_IR_AVERAGE_POOL, 4 },
    { "MaxPool3D", pool, QP_IR_MAX_POOL, 5 },
    { "AvgPool3D", pool, QP_IR_AVERAGE_POOL, 5 },
    { "SpaceToBatchND", blocks, QP_IR_SPACE_TO_BATCH, 0 },
    { "BatchToSpaceND", blocks, QP_IR_BATCH_TO_SPACE, 0 },
    { "DepthToSpace", depth_and_space, 0, true },
    { "SpaceToDepth", depth_and_space, 0, false },
    { 0 },
};
