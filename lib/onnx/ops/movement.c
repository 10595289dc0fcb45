/* Ops that make, reshape, repeat, pad and join tensors. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/constants.h"
#include "lib/onnx/translate.h"

/* Constants */

static qp_view constant(qp_onnx_call *c)
{
    qp_ir_value *y = qp_onnx_tensor_attribute(c, "value");
    y = y ? y : qp_onnx_listed(c, "value_floats", QP_ONNX_FLOATS);
    y = y ? y : qp_onnx_listed(c, "value_ints", QP_ONNX_INTS);
    if (!y && qp_onnx_find(c, "value_float", QP_ONNX_FLOAT))
        y = qp_ir_scalar(c->ir, QP_FLOAT32, qp_onnx_float(c, "value_float", 0));
    if (!y && qp_onnx_find(c, "value_int", QP_ONNX_INT)) {
        y = qp_ir_new_constant(c->ir, QP_INT64, &QP_SCALAR_SHAPE);
        *(int64_t *)y->data = qp_onnx_wide_int(c, "value_int", 0);
    }
    qp_onnx_require_all_read(c);
    qp_onnx_require_of(c, "value", y);
    return qp_view_of(y);
}

static qp_view constant_of_shape(qp_onnx_call *c)
{
    qp_shape shape = qp_onnx_shape(c, 0);
    qp_ir_value *value = qp_onnx_tensor_attribute(c, "value");
    value =
        value ? qp_ir_reshape(c->ir, value, &QP_SCALAR_SHAPE) : qp_ir_scalar(c->ir, QP_FLOAT32, 0);
    return qp_view_expand(c->ir, qp_view_of(value), &shape);
}

static qp_view shape_of(qp_onnx_call *c)
{
    qp_shape shape = qp_onnx_in(c, 0).shape;
    int64_t start = qp_onnx_int(c, "start", 0);
    int64_t count =
        qp_ir_slice_length(c->ir, shape.rank, &start, qp_onnx_int(c, "end", shape.rank), 1);
    return qp_view_of(qp_ir_list(c->ir, QP_INT64, shape.dims + start, (size_t)count));
}

static qp_view size_of(qp_onnx_call *c)
{
    return qp_view_of(qp_ir_scalar(c->ir, QP_INT64, (double)qp_onnx_in(c, 0).value->count));
}

/* A range that steps away from its limit is empty. */
static qp_view range(qp_onnx_call *c)
{
    double start = qp_onnx_number(c, 0), limit = qp_onnx_number(c, 1), step = qp_onnx_number(c, 2);
    return qp_view_of(qp_ir_range(c->ir, qp_onnx_in(c, 0).value->dtype, start,
                                  (limit - start) * step < 0 ? start : limit, step));
}

static qp_view eye_like(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in_with_rank(c, 0, 2, 2);
    int64_t k = qp_onnx_int(c, "k", 0), type = qp_onnx_int(c, "dtype", 0);
    return qp_view_of(qp_ir_cast(c->ir, qp_ir_band(c->ir, x.shape.dims[0], x.shape.dims[1], k, k),
                                 type ? qp_onnx_type_of(type).dtype : x.value->dtype));
}

/* Reshapes and transposes, which change only the view */

static qp_view reshape(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    qp_shape shape = qp_onnx_shape(c, 1);
    bool zero_copies = !qp_onnx_int(c, "allowzero", 0);
    for (int axis = 0; zero_copies && axis < shape.rank && axis < x.shape.rank; axis++)
        shape.dims[axis] = shape.dims[axis] ? shape.dims[axis] : x.shape.dims[axis];
    qp_ir_complete_shape(&shape, x.value->count);
    return qp_view_reshape(c->ir, x, &shape);
}

static qp_view flatten(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    int rank = x.shape.rank,
        axis = qp_onnx_int(c, "axis", 1) == rank ? rank : qp_onnx_axis(c, 1, rank);
    return qp_view_reshape(c->ir, x,
                           QP_SHAPE((int64_t)qp_shape_product(&x.shape, 0, axis),
                                    (int64_t)qp_shape_product(&x.shape, axis, rank)));
}

static qp_view squeeze(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    uint32_t axes = qp_onnx_axis_bits(c, 1, x.shape.rank, 0), ones = 0;
    for (int axis = 0; axis < x.shape.rank; axis++)
        ones |= (uint32_t)(x.shape.dims[axis] == 1) << axis;
    return qp_view_remove_axes(c->ir, x, axes ? axes : ones);
}

static qp_view unsqueeze(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    size_t rank = (size_t)x.shape.rank + qp_onnx_ints(c, "axes", 1).count;
    qp_ir_require(c->ir, rank <= QP_MAX_RANK, "a tensor has more than 8 axes");
    uint32_t axes = qp_onnx_axis_bits(c, 1, (int)rank, 0);
    qp_ir_require(c->ir, __builtin_popcount(axes) + x.shape.rank == (int)rank,
                  "it names an axis twice");
    for (int axis = 0; axis < (int)rank; axis++)
        x = axes >> axis & 1 ? qp_view_insert_axis(c->ir, x, axis) : x;
    return x;
}

static qp_view transpose(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    int rank = x.shape.rank;
    const int64_t *listed = qp_onnx_counted(c, "perm", QP_ONNX_NO_SLOT, rank, 0);
    bool reverses = !qp_onnx_ints(c, "perm", QP_ONNX_NO_SLOT).count;
    int32_t order[QP_MAX_RANK] = { 0 };
    for (int axis = 0; axis < rank; axis++)
        order[axis] = reverses ? rank - 1 - axis : (int32_t)listed[axis];
    return qp_view_transpose(c->ir, x, order);
}

enum { TO_DEPTH, TO_SPACE };

/* With the mode DCR the channels are [row, column, channel], and with CRD [channel, row, column].
 */
static qp_view depth_and_space(qp_onnx_call *c)
{
    static const int32_t orders[2][2][6] = {
        [TO_DEPTH] = { { 0, 3, 5, 1, 2, 4 }, { 0, 1, 3, 5, 2, 4 } },
        [TO_SPACE] = { { 0, 3, 4, 1, 5, 2 }, { 0, 1, 4, 2, 5, 3 } },
    };
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in_with_rank(c, 0, 4, 4);
    const int64_t *d = x.shape.dims, b = qp_onnx_int(c, "blocksize", 0);
    bool to_space = c->row->variant == TO_SPACE,
         channel_first = qp_onnx_choice(c, "mode", "DCR CRD");
    qp_ir_require(ir, b > 0 && (to_space ? d[1] % (b * b) : d[2] % b + d[3] % b) == 0,
                  "its blocks do not divide its operand");
    qp_view y = qp_view_reshape(ir, x,
                                !to_space       ? QP_SHAPE(d[0], d[1], d[2] / b, b, d[3] / b, b)
                                : channel_first ? QP_SHAPE(d[0], d[1] / b / b, b, b, d[2], d[3])
                                                : QP_SHAPE(d[0], b, b, d[1] / b / b, d[2], d[3]));
    return qp_view_reshape(ir, qp_view_transpose(ir, y, orders[to_space][channel_first]),
                           to_space ? QP_SHAPE(d[0], d[1] / b / b, d[2] * b, d[3] * b)
                                    : QP_SHAPE(d[0], d[1] * b * b, d[2] / b, d[3] / b));
}

/* Ops that copy elements */

static qp_view expand(qp_onnx_call *c)
{
    qp_shape shape = qp_onnx_shape(c, 1);
    return qp_view_expand(c->ir, qp_onnx_in(c, 0), &shape);
}

static qp_view tile(qp_onnx_call *c)
{
    qp_view x = qp_view_join_parts(c->ir, qp_onnx_in(c, 0));
    const int64_t *repeats = qp_onnx_counted(c, "repeats", 1, x.shape.rank, -1);
    qp_shape times = { .rank = x.shape.rank };
    for (int axis = 0; axis < x.shape.rank; axis++)
        times.dims[x.order[axis]] = repeats[axis];
    return qp_view_like(x, qp_ir_tile(c->ir, x.value, times));
}

static qp_view concat(qp_onnx_call *c)
{
    qp_views parts = qp_onnx_all_in(c);
    int rank = 0;
    QP_EACH (part, parts)
        rank = part->shape.rank > rank ? part->shape.rank : rank;
    return qp_view_concat(c->ir, parts, qp_onnx_axis(c, INT32_MAX, rank));
}

enum { CONSTANT, REFLECT, EDGE, WRAP };

/* Looks up the element that each place of a padded axis repeats. */
static qp_ir_value *pad_by_lookup(qp_ir *ir, qp_ir_value *x, int axis, int64_t before,
                                  int64_t after, int mode)
{
    int64_t size = x->shape.dims[axis], period = mode == REFLECT && size > 1 ? 2 * size - 2 : size;
    qp_ir_require(ir, size > 0, "it has no elements to repeat");
    qp_ir_value *indices = qp_ir_new_constant(ir, QP_INT32, QP_SHAPE(before + size + after));
    for (int64_t at = -before, *index = indices->data; at < size + after; at++, index++) {
        int64_t phase = (at % period + period) % period;
        *index = mode != EDGE ? (phase < size ? phase : period - phase)
                 : at < 0     ? 0
                 : at < size  ? at
                              : size - 1;
    }
    return qp_ir_gather(ir, x, indices, axis, 0);
}

/* Negative padding cuts the operand, before any is added. */
static qp_view pad(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_view_join_parts(ir, qp_onnx_in(c, 0));
    qp_shape axes = qp_onnx_axes(c, 3, x.shape.rank, x.shape.rank);
    qp_onnx_require_of(c, "pads", !axes.rank || qp_onnx_ints(c, "pads", 1).count);
    const int64_t *pads = qp_onnx_counted(c, "pads", 1, 2 * axes.rank, 0);
    int mode = qp_onnx_choice(c, "mode", "constant reflect edge wrap");
    qp_ir_value *y = x.value, *fill = qp_ir_scalar(ir, y->dtype, qp_onnx_float(c, "value", 0));
    if (qp_onnx_has(c, 2) && qp_onnx_in(c, 2).value->count)
        fill = qp_ir_reshape(ir, qp_onnx_in(c, 2).value, &QP_SCALAR_SHAPE);

    int32_t before[QP_MAX_RANK] = { 0 }, after[QP_MAX_RANK] = { 0 };
    bool mirrors = mode == REFLECT || mode == EDGE, pads_any = false;
    for (int i = 0; i < axes.rank; i++) {
        int place = x.order[axes.dims[i]];
        int64_t first = pads[i], last = pads[axes.rank + i];
        before[place] = (int32_t)(first > 0 ? first : 0);
        after[place] = (int32_t)(last > 0 ? last : 0);
        int64_t size = y->shape.dims[place] + first - before[place] + last - after[place];
        y = qp_ir_slice_axis(ir, y, place, before[place] - first, size, 1);
        int64_t most = mode == EDGE && size ? 1 : size - 1;
        mirrors &= before[place] <= most && after[place] <= most;
        pads_any |= before[place] || after[place];
    }
    if (mode == CONSTANT || !pads_any)
        return qp_view_like(x, qp_ir_pad(ir, y, before, after, fill));
    if (mirrors)
        return qp_view_like(x, qp_ir_mirror_pad(ir, y, before, after, mode == EDGE));
    for (int place = 0; place < x.shape.rank; place++)
        y = before[place] || after[place]
                ? pad_by_lookup(ir, y, place, before[place], after[place], mode)
                : y;
    return qp_view_like(x, y);
}

const qp_onnx_row qp_onnx_movement_rows[] = {
    { "Constant", constant, .traits = 0 },
    { "ConstantOfShape", constant_of_shape, .traits = 0 },
    { "Shape", shape_of, .traits = QP_ONNX_READS_SHAPE },
    { "Size", size_of, .traits = QP_ONNX_READS_SHAPE },
    { "Range", range, .harmless = "stash_type" },
    { "EyeLike", eye_like, .traits = 0 },
    { "Reshape", reshape, .traits = 0 },
    { "Flatten", flatten, .traits = 0 },
    { "Squeeze", squeeze, .traits = 0 },
    { "Unsqueeze", unsqueeze, .traits = 0 },
    { "Transpose", transpose, .traits = 0 },
    { "DepthToSpace", depth_and_space, QP_ONNX_TAKES_IMAGE, .variant = TO_SPACE },
    { "SpaceToDepth", depth_and_space, QP_ONNX_TAKES_IMAGE, .variant = TO_DEPTH },
    { "Expand", expand, .traits = QP_ONNX_KEEPS_AXES },
    { "Tile", tile, .traits = QP_ONNX_KEEPS_AXES },
    { "Concat", concat, .traits = QP_ONNX_KEEPS_AXES },
    { "Pad", pad, .traits = QP_ONNX_KEEPS_AXES },
    { 0 },
};
