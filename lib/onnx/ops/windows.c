/* Convolutions and pools over one, two or three axes. A single axis is an image of one row, as in
 * TensorFlow's own Conv1D. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/constants.h"
#include "lib/ir/compose/windows.h"
#include "lib/ir/window.h"

enum { MOST_AXES = 3 };
enum { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER };

/* A node's window along one axis. */
typedef struct side {
    int64_t size, stride, dilation, before, after;
} side;

typedef struct window {
    int count, padding;
    side sides[MOST_AXES];
} window;

static int64_t reach_of(const side *s)
{
    return (s->size - 1) * s->dilation + 1;
}

/* `kernel` has the sizes of the weights; it is NULL for a pool. The limit keeps all sums of these
 * numbers within an int32_t. */
static window read_window(qp_onnx_call *c, int count, const int64_t *kernel)
{
    enum { LARGEST = 1 << 28 };
    window w = { count,
                 qp_onnx_choice(c, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER"),
                 { { 0 } } };
    const int64_t *sizes = qp_onnx_counted(c, "kernel_shape", QP_ONNX_NO_SLOT, count, 0);
    const int64_t *strides = qp_onnx_counted(c, "strides", QP_ONNX_NO_SLOT, count, 1);
    const int64_t *dilations = qp_onnx_counted(c, "dilations", QP_ONNX_NO_SLOT, count, 1);
    const int64_t *pads = qp_onnx_counted(c, "pads", QP_ONNX_NO_SLOT, 2 * count, 0);
    for (int i = 0; i < count; i++) {
        side *s = &w.sides[i];
        *s = (side){ kernel ? kernel[i] : sizes[i], strides[i], dilations[i], pads[i],
                     pads[count + i] };
        qp_onnx_require_of(c, "kernel_shape", s->size > 0 && (!sizes[i] || sizes[i] == s->size));
        qp_onnx_require_of(c, "strides", s->stride > 0 && s->stride < LARGEST);
        qp_onnx_require_of(c, "dilations", s->dilation > 0 && reach_of(s) < LARGEST);
        qp_onnx_require_of(c, "pads",
                           s->before >= 0 && s->after >= 0 && s->before + s->after < LARGEST &&
                               (w.padding != VALID || s->before + s->after == 0));
    }
    return w;
}

/* Of an odd total, SAME_UPPER puts the larger half last. */
static void share_padding(side *s, int64_t total, bool is_upper)
{
    int64_t half = (total - (total < 0)) / 2;
    s->before = is_upper ? half : total - half;
    s->after = total - s->before;
}

static void pad_automatically(window *w, const int64_t *sizes)
{
    for (int i = 0; w->padding >= SAME_UPPER && i < w->count; i++) {
        side *s = &w->sides[i];
        int64_t total = (sizes[i] - 1) / s->stride * s->stride + reach_of(s) - sizes[i];
        share_padding(s, total > 0 ? total : 0, w->padding == SAME_UPPER);
    }
}

/* Either may be NULL. */
static qp_ir_window window_of(const side *height, const side *width)
{
    qp_ir_window w;
    for (int i = 0; i < 2; i++) {
        const side *given = i ? width : height;
        side s = given ? *given : (side){ 1, 1, 1, 0, 0 };
        w.size[i] = (int32_t)s.size;
        w.stride[i] = (int32_t)s.stride;
        w.dilation[i] = (int32_t)s.dilation;
        w.before[i] = (int32_t)s.before;
        w.after[i] = (int32_t)s.after;
    }
    return w;
}

/* Of the last two axes, or of the only one. */
static qp_ir_window plane_of(const window *w)
{
    return window_of(w->count > 1 ? &w->sides[w->count - 2] : NULL, &w->sides[w->count - 1]);
}

/* Convolutions */

/* The weights with their first two axes last, of which `inputs` comes first. */
static qp_ir_value *weights_for_ir(qp_ir *ir, qp_ir_value *weights, int inputs)
{
    int rank = weights->shape.rank;
    int32_t order[QP_MAX_RANK] = { 0 };
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis < rank - 2 ? axis + 2 : axis == rank - 2 ? inputs : !inputs;
    return qp_ir_transpose(ir, weights, order);
}

static qp_ir_value *as_image(qp_ir *ir, qp_ir_value *x, int axis)
{
    return x->shape.rank == 3 ? qp_ir_insert_axis(ir, x, axis) : x;
}

static qp_ir_value *convolve(qp_ir *ir, qp_ir_value *x, qp_ir_value *weights, const window *w)
{
    if (w->count < 3)
        return qp_ir_convolve(ir, as_image(ir, x, 1), as_image(ir, weights, 0), plane_of(w));
    qp_ir_value *frames = qp_ir_frames_of(ir, x, weights->shape.dims[3], window_of(w->sides, NULL));
    return qp_ir_convolve(ir, frames, qp_ir_frame_weights(ir, weights), plane_of(w));
}

/* Gives a convolution's result, which is a batch of images, the axes of its operand. */
static qp_view with_axes_of(qp_ir *ir, qp_ir_value *y, const qp_shape *operand)
{
    return qp_view_of_image(operand->rank == 5
                                ? qp_ir_volume_of(ir, y, operand->dims[0])
                                : qp_ir_remove_axes(ir, y, operand->rank == 3 ? 1U << 1 : 0));
}

static qp_ir_value *add_bias(qp_onnx_call *c, qp_ir_value *y)
{
    if (qp_onnx_has(c, 2)) {
        qp_ir_value *bias = qp_view_value(c->ir, qp_onnx_in(c, 2));
        if (bias->count != (size_t)qp_ir_channels(y))
            qp_fail_with_remedy(
                c->ir->ctx, QP_ERR_INVALID_GRAPH,
                QP_ADVICE("Export the model again, with optimize=False if PyTorch wrote it: the "
                          "exporter's optimizer can give two convolutions the same bias"),
                "the convolution \"%.*s\" has %zu output channels, but its bias has %zu values",
                QP_SHOW(c->node->name), (size_t)qp_ir_channels(y), bias->count);
        y = qp_ir_binary(c->ir, QP_IR_ADD, y,
                         qp_ir_reshape(c->ir, bias, &QP_VECTOR_SHAPE(qp_ir_channels(y))));
    }
    return y;
}

static qp_ir_value *read_weights(qp_onnx_call *c, int rank)
{
    qp_onnx_in_with_rank(c, 1, rank, rank);
    return qp_onnx_constant(c, 1);
}

static qp_view conv(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in_with_rank(c, 0, 3, MOST_AXES + 2);
    qp_ir_value *weights = read_weights(c, x.shape.rank);
    qp_ir_require(ir, qp_onnx_int(c, "group", 1) * weights->shape.dims[1] == x.shape.dims[1],
                  "its weights do not fit the channels of its operand");
    window w = read_window(c, x.shape.rank - 2, weights->shape.dims + 2);
    pad_automatically(&w, x.shape.dims + 2);
    weights = weights_for_ir(ir, weights, 1);
    qp_ir_value *image = qp_view_image(ir, qp_view_fold_into_weights(ir, x, 1, &weights));
    return with_axes_of(ir, add_bias(c, convolve(ir, image, weights, &w)), &x.shape);
}

/* From [..., inputs, outputs of a group] to [..., inputs of a group, outputs]. */
static qp_ir_value *regroup(qp_ir *ir, qp_ir_value *weights, int64_t groups)
{
    qp_shape shape = weights->shape;
    int64_t *inputs = &shape.dims[shape.rank - 2], *outputs = inputs + 1;
    *inputs /= groups;
    weights = qp_ir_reshape(
        ir, weights,
        QP_SHAPE((int64_t)qp_shape_product(&shape, 0, shape.rank - 2), groups, *inputs, *outputs));
    *outputs *= groups;
    return qp_ir_reshape(ir, qp_ir_transpose(ir, weights, (int32_t[]){ 0, 2, 1, 3 }), &shape);
}

/* Any transposed convolution is a plain one, of the spread operand with the reversed weights. */
static qp_ir_value *convolve_spread(qp_ir *ir, qp_ir_value *x, qp_ir_value *weights, window w,
                                    const qp_shape *shape)
{
    for (int i = 0; i < w.count; i++) {
        side *s = &w.sides[i];
        x = s->stride > 1 ? qp_ir_spread(ir, x, i + 1, (int32_t)s->stride) : x;
        weights = qp_ir_reverse(ir, weights, i);
        int64_t size = x->shape.dims[i + 1], before = reach_of(s) - 1 - s->before;
        int64_t after = shape->dims[i + 1] + s->before - size;
        *s = (side){ s->size, 1, s->dilation, before > 0 ? before : 0, after > 0 ? after : 0 };
        x = qp_ir_slice_axis(ir, x, i + 1, s->before - before,
                             size + before - s->before + after - s->after, 1);
    }
    return convolve(ir, x, weights, &w);
}

/* The IR's op has no groups and no third axis, and its result ends where the last window does. */
static qp_ir_value *convolve_transposed(qp_ir *ir, qp_ir_value *x, qp_ir_value *weights,
                                        int64_t groups, const window *w, qp_shape shape)
{
    bool has_op = groups == 1 && w->count < 3;
    for (int i = 0; i < w->count; i++) {
        const side *s = &w->sides[i];
        int64_t padded = shape.dims[i + 1] + s->before + s->after;
        has_op &= padded - reach_of(s) < x->shape.dims[i + 1] * s->stride;
    }
    weights = weights_for_ir(ir, weights, 0);
    if (!has_op)
        return convolve_spread(ir, x, regroup(ir, weights, groups), *w, &shape);
    if (w->count == 1)
        shape = *QP_SHAPE(shape.dims[0], 1, shape.dims[1], shape.dims[2]);
    return qp_ir_convolve_transposed(ir, as_image(ir, x, 1), as_image(ir, weights, 0), plane_of(w),
                                     &shape);
}

static qp_view transposed_conv(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view operand = qp_onnx_in_with_rank(c, 0, 3, MOST_AXES + 2);
    qp_ir_value *x = qp_view_image(ir, operand), *weights = read_weights(c, x->shape.rank);
    int64_t groups = qp_onnx_int(c, "group", 1), inputs = weights->shape.dims[0];
    qp_ir_require(ir, groups > 0 && inputs % groups == 0 && inputs == operand.shape.dims[1],
                  "its weights do not fit the channels of its operand");
    window w = read_window(c, x->shape.rank - 2, weights->shape.dims + 2);
    const int64_t *extra = qp_onnx_counted(c, "output_padding", QP_ONNX_NO_SLOT, w.count, 0);
    const int64_t *given = qp_onnx_counted(c, "output_shape", QP_ONNX_NO_SLOT, w.count, 0);
    qp_shape shape = x->shape;
    shape.dims[w.count + 1] = weights->shape.dims[1] * groups;
    for (int i = 0; i < w.count; i++) {
        side *s = &w.sides[i];
        int64_t size = x->shape.dims[i + 1],
                whole = (size - 1) * s->stride + reach_of(s) + extra[i];
        qp_onnx_require_of(c, "output_padding", extra[i] >= 0 && whole < INT32_MAX / 2);
        qp_onnx_require_of(c, "output_shape", given[i] >= 0 && given[i] < INT32_MAX / 2);
        if (given[i] || w.padding >= SAME_UPPER) {
            /* A result that is larger than the weights reach grows at its end. */
            int64_t total = whole - (given[i] ? given[i] : size * s->stride);
            share_padding(s, total > 0 ? total : 0, w.padding == SAME_UPPER);
            whole -= total < 0 ? total : 0;
        }
        shape.dims[i + 1] = whole - s->before - s->after;
    }
    qp_ir_require(ir, qp_shape_count(&shape) > 0, "its padding leaves nothing of its result");
    qp_ir_value *y = convolve_transposed(ir, x, weights, groups, &w, shape);
    return with_axes_of(ir, add_bias(c, y), &operand.shape);
}

/* Col2Im sums overlapping blocks into an image. Each channel counts as a member of the batch, and a
 * transposed convolution puts each element of its blocks at one tap. */
static qp_view sum_blocks(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in_with_rank(c, 0, 3, 3);
    qp_shape image = qp_onnx_shape(c, 1), block = qp_onnx_shape(c, 2);
    int64_t taps = qp_shape_count(&block), batch = x.shape.dims[0];
    qp_ir_require(ir, block.rank > 0 && block.rank <= MOST_AXES,
                  "its blocks have a number of axes that is not supported");
    qp_ir_require(ir,
                  image.rank == block.rank && qp_shape_count(&image) > 0 && taps > 0 &&
                      x.shape.dims[1] % taps == 0,
                  "its blocks do not fit its operand or its image");
    window w = read_window(c, block.rank, block.dims);
    qp_onnx_require_of(c, "auto_pad", w.padding == EXPLICIT);
    int64_t channels = x.shape.dims[1] / taps;
    qp_shape places = *QP_SHAPE(batch * channels, taps), planes = *QP_SHAPE(batch * channels);
    qp_shape filters = *QP_SHAPE(taps, 1), result = *QP_SHAPE(batch, channels);
    for (int i = 0; i < w.count; i++) {
        qp_ir_window along = window_of(&w.sides[i], NULL);
        qp_ir_append_axis(ir, &places, qp_ir_count_positions(ir, &along, image.dims[i]));
        qp_ir_append_axis(ir, &filters, block.dims[i]);
        qp_ir_append_axis(ir, &planes, image.dims[i]);
        qp_ir_append_axis(ir, &result, image.dims[i]);
    }
    qp_ir_append_axis(ir, &planes, 1);
    qp_ir_require(ir, qp_shape_count(&places) == (int64_t)x.value->count,
                  "its blocks do not fit its operand or its image");
    qp_ir_value *identity = qp_ir_cast(ir, qp_ir_band(ir, taps, taps, 0, 0), QP_FLOAT32);
    qp_ir_value *y = convolve_transposed(ir, qp_view_image(ir, qp_view_reshape(ir, x, &places)),
                                         qp_ir_reshape(ir, identity, &filters), 1, &w, planes);
    return qp_view_of(qp_ir_reshape(ir, y, &result));
}

/* Pools */

/* With ceil_mode, a last window may hang over the padding, if it starts before the operand ends. */
static int64_t overhang(const side *s, int64_t size)
{
    int64_t room = size + s->before + s->after - reach_of(s);
    int64_t last = (room + s->stride - 1) / s->stride * s->stride;
    return last > room && last < size + s->before ? last - room : 0;
}

/* The runtime's pools have no dilation. */
static qp_ir_value *pool_taps(qp_ir *ir, qp_ir_code code, qp_ir_value *x, int axis, const side *s)
{
    bool averages = code == QP_IR_AVERAGE_POOL;
    qp_ir_values taps = qp_ir_taps(ir, x, axis, window_of(s, NULL),
                                   averages ? NULL : qp_ir_scalar(ir, x->dtype, QP_NEVER_LARGEST));
    qp_ir_value *y = taps.items[0];
    for (size_t i = 1; i < taps.count; i++)
        y = qp_ir_binary(ir, averages ? QP_IR_ADD : QP_IR_MAXIMUM, y, taps.items[i]);
    return averages ? qp_ir_with_number(ir, QP_IR_DIV, y, (double)taps.count) : y;
}

/* An average counts all its padding. With `may_skip`, it may instead count none, and then sets
 * `skips`. */
static qp_ir_value *pool_all_axes(qp_ir *ir, qp_ir_code code, qp_ir_value *x, const window *w,
                                  bool may_skip, bool *skips)
{
    bool is_dilated = false;
    for (int i = 0; i < w->count; i++)
        is_dilated |= w->sides[i].dilation > 1;
    for (int i = 0; is_dilated && i < w->count; i++)
        x = pool_taps(ir, code, x, i + 1, &w->sides[i]);
    if (is_dilated)
        return x;
    qp_ir_window plane = plane_of(w);
    int first = w->count == 3 ? 2 : 1;
    x = as_image(ir, x, 1);
    qp_shape image = qp_ir_image_of_axes(&x->shape, first, first + 1);
    *skips = may_skip && w->count < 3 && qp_ir_is_padded_same(&plane, &image) &&
             plane.size[0] * (int64_t)plane.size[1] > 1;
    x = qp_ir_pool(ir, code, x, first, first + 1, plane, !*skips);
    return w->count == 3 ? qp_ir_pool(ir, code, x, 1, 1, window_of(w->sides, NULL), true)
                         : qp_ir_remove_axes(ir, x, w->count == 1 ? 1U << 1 : 0);
}

/* For each place of a window: its size over the number of its taps from `first` up to `end`. NULL
 * if all of those are 1. */
static qp_ir_value *divisor_corrections(qp_ir *ir, const side *s, int64_t places, int64_t first,
                                        int64_t end)
{
    qp_ir_value *factors = qp_ir_new_constant(ir, QP_FLOAT32, QP_SHAPE(places));
    bool is_needed = false;
    for (int64_t place = 0; place < places; place++) {
        int64_t counted = 0;
        for (int64_t tap = 0, at = place * s->stride - s->before; tap < s->size;
             tap++, at += s->dilation)
            counted += at >= first && at < end;
        qp_spend(ir->ctx, (uint64_t)s->size);
        qp_ir_set(factors, factors->data, (size_t)place,
                  counted ? (double)s->size / (double)counted : 0);
        is_needed |= counted < s->size;
    }
    return is_needed ? factors : NULL;
}

/* As in PyTorch, and in ONNX Runtime from opset 19 on, an average never counts the overhang. */
static qp_view pool(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in_with_rank(c, 0, 3, MOST_AXES + 2);
    const int64_t *sizes = x.shape.dims + 2;
    bool averages = c->row->code == QP_IR_AVERAGE_POOL, skips = false, is_padded = false;
    bool counts_padding = averages && qp_onnx_int(c, "count_include_pad", 0);
    window declared = read_window(c, x.shape.rank - 2, NULL);
    pad_automatically(&declared, sizes);
    window w = declared;
    for (int i = 0; i < w.count; i++) {
        is_padded |= w.sides[i].before || w.sides[i].after;
        if (qp_onnx_int(c, "ceil_mode", 0) && w.padding < SAME_UPPER)
            w.sides[i].after += overhang(&w.sides[i], sizes[i]);
    }
    qp_ir_value *y = pool_all_axes(ir, c->row->code, qp_view_image(ir, x), &w,
                                   !counts_padding || !is_padded, &skips);
    for (int i = 0; averages && !skips && i < w.count; i++) {
        const side *s = &declared.sides[i];
        qp_ir_value *factors =
            divisor_corrections(ir, s, y->shape.dims[i + 1], counts_padding ? -s->before : 0,
                                sizes[i] + (counts_padding ? s->after : 0));
        while (factors && factors->shape.rank <= w.count - i)
            factors = qp_ir_insert_axis(ir, factors, 1);
        y = factors ? qp_ir_binary(ir, QP_IR_MUL, y, factors) : y;
    }
    return qp_view_of_image(y);
}

static qp_view global_pool(qp_onnx_call *c)
{
    return qp_view_reduce(c->ir, c->row->code, qp_onnx_in_with_rank(c, 0, 2, QP_MAX_RANK),
                          ~UINT32_C(3));
}

const qp_onnx_row qp_onnx_window_rows[] = {
    { "Conv", conv, .traits = QP_ONNX_TAKES_IMAGE | QP_ONNX_LAYER },
    { "ConvTranspose", transposed_conv, .traits = QP_ONNX_TAKES_IMAGE | QP_ONNX_LAYER },
    { "Col2Im", sum_blocks, .traits = 0 },
    /* The storage order is that of the indices, which are refused. */
    { "MaxPool", pool, QP_ONNX_TAKES_IMAGE, QP_IR_MAX_POOL, .harmless = "storage_order" },
    { "AveragePool", pool, QP_ONNX_TAKES_IMAGE, .code = QP_IR_AVERAGE_POOL },
    { "GlobalMaxPool", global_pool, QP_ONNX_TAKES_IMAGE, .code = QP_IR_REDUCE_MAX },
    { "GlobalAveragePool", global_pool, QP_ONNX_TAKES_IMAGE, .code = QP_IR_MEAN },
    { 0 },
};
