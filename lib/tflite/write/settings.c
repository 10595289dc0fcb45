#include "lib/tflite/write/settings.h"

#include "lib/device/operators.h"
#include "lib/ir/window.h"

uint8_t qp_tflite_type(qp_dtype dtype)
{
    static const uint8_t types[] = {
        [QP_FLOAT32] = 0, [QP_INT32] = 2, [QP_UINT8] = 3,   [QP_INT64] = 4,   [QP_BOOL] = 6,
        [QP_INT16] = 7,   [QP_INT8] = 9,  [QP_UINT64] = 12, [QP_UINT32] = 15, [QP_UINT16] = 16,
    };
    return types[dtype];
}

/* Sets the fields of the operator's table of options, in the schema's order. */
static void set_options(qp_settings *s, const int32_t *values, size_t count)
{
    for (size_t slot = 0; slot < count; slot++)
        qp_flat_set(&s->options, (int)slot, (uint32_t)values[slot]);
}

#define OPTIONS(s, ...)                                                                            \
    set_options(s, (int32_t[]){ __VA_ARGS__ }, QP_LENGTH(((int32_t[]){ __VA_ARGS__ })))

static int32_t activation_of(const qp_ir_op *op)
{
    enum { NONE, RELU, RELU_N1_TO_1, RELU6 };
    if (op->clamp.low != 0)
        return isfinite(op->clamp.low) ? RELU_N1_TO_1 : NONE;
    return isfinite(op->clamp.high) ? RELU6 : RELU;
}

static int32_t float_bits(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Adds a constant operand, whose values the caller fills. */
static int32_t *add_tensor(qp_settings *s, const qp_shape *shape)
{
    s->tensors[s->tensor_count].shape = *shape;
    return s->tensors[s->tensor_count++].values;
}

static void add_sizes(qp_settings *s, const int64_t *sizes, int count)
{
    int32_t *values = add_tensor(s, &QP_VECTOR_SHAPE(count));
    for (int i = 0; i < count; i++)
        values[i] = (int32_t)sizes[i];
}

static void describe_window(qp_settings *s, const qp_ir_op *op)
{
    const qp_ir_window *w = &op->params.window;
    const qp_ir_value *image = op->code == QP_IR_TRANSPOSED_CONV ? op->out : op->in[0];
    int32_t is_valid = qp_ir_is_unpadded(w) || !qp_ir_is_padded_same(w, &image->shape);
    int32_t activation = activation_of(op);
    if (op->code == QP_IR_CONV) {
        OPTIONS(s, is_valid, w->stride[1], w->stride[0], activation, w->dilation[1],
                w->dilation[0]);
    } else if (op->code == QP_IR_DEPTHWISE) {
        OPTIONS(s, is_valid, w->stride[1], w->stride[0],
                (int32_t)(qp_ir_channels(op->out) / qp_ir_channels(image)), activation,
                w->dilation[1], w->dilation[0]);
    } else if (op->code == QP_IR_TRANSPOSED_CONV) {
        OPTIONS(s, is_valid, w->stride[1], w->stride[0], activation);
        add_sizes(s, op->out->shape.dims, 4);
        s->operand_order = "a102";
    } else {
        OPTIONS(s, is_valid, w->stride[1], w->stride[0], w->size[1], w->size[0]);
    }
}

static void describe_blocks(qp_settings *s, const qp_ir_window *w)
{
    add_sizes(s, (int64_t[]){ w->size[0], w->size[1] }, 2);
    int32_t pairs[] = { w->before[0], w->after[0], w->before[1], w->after[1] };
    memcpy(add_tensor(s, &(qp_shape){ 2, { 2, 2 } }), pairs, sizeof pairs);
}

/* A slice that runs backwards to the first element would end at -1, which means the last one. So
 * end_mask leaves that end open. */
static void describe_slice(qp_settings *s, const qp_ir_op *op)
{
    const qp_shape *shape = &op->out->shape, list = QP_VECTOR_SHAPE(shape->rank);
    int32_t *begin = add_tensor(s, &list), *end = add_tensor(s, &list),
            *strides = add_tensor(s, &list);
    int32_t open_ends = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        begin[axis] = op->params.slice.start[axis];
        strides[axis] = op->params.slice.stride[axis];
        end[axis] = begin[axis] + (int32_t)(shape->dims[axis] - 1) * strides[axis] +
                    (strides[axis] < 0 ? -1 : 1);
        open_ends |= (end[axis] < 0) << axis;
    }
    OPTIONS(s, 0, open_ends);
}

static void describe_padding(qp_settings *s, const qp_ir_op *op)
{
    int rank = op->out->shape.rank;
    int32_t *pair = add_tensor(s, &(qp_shape){ 2, { rank, 2 } });
    for (int axis = 0; axis < rank; axis++, pair += 2) {
        pair[0] = op->params.pad.before[axis];
        pair[1] = (int32_t)(op->out->shape.dims[axis] - op->in[0]->shape.dims[axis]) - pair[0];
    }
    s->operand_order = op->in_count > 1 ? "0a1" : NULL;
    if (op->code == QP_IR_MIRROR_PAD)
        OPTIONS(s, op->params.pad.repeats_edge);
}

static void describe_reduction(qp_settings *s, const qp_ir_op *op)
{
    int32_t *axes = add_tensor(s, &QP_VECTOR_SHAPE(__builtin_popcount(op->params.axes)));
    for (int axis = 0; axis < QP_MAX_RANK; axis++)
        if (op->params.axes >> axis & 1)
            *axes++ = axis;
    OPTIONS(s, true);
}

static void describe(qp_settings *s, const qp_ir_op *op)
{
    const qp_ir_params *p = &op->params;
    const qp_shape *shape = &op->out->shape;
    switch (op->code) {
    case QP_IR_DENSE:
        OPTIONS(s, activation_of(op), 0, shape->rank != 2);
        break;
    case QP_IR_MATMUL:
        OPTIONS(s, false, false);
        break;
    case QP_IR_RESIZE_NEAREST:
        OPTIONS(s, p->resize.align_corners, p->resize.half_pixel_centers);
        add_sizes(s, shape->dims + 1, 2);
        break;
    case QP_IR_RESIZE_BILINEAR:
        OPTIONS(s, 0, 0, p->resize.align_corners, p->resize.half_pixel_centers);
        add_sizes(s, shape->dims + 1, 2);
        break;
    case QP_IR_SPACE_TO_BATCH:
    case QP_IR_BATCH_TO_SPACE:
        describe_blocks(s, &p->window);
        break;
    case QP_IR_ADD:
    case QP_IR_SUB:
        /* The second field is pot_scale_int16, which would restrict scales to powers of two. */
        OPTIONS(s, activation_of(op), false);
        break;
    case QP_IR_MUL:
    case QP_IR_DIV:
        OPTIONS(s, activation_of(op));
        break;
    case QP_IR_LEAKY_RELU:
        OPTIONS(s, float_bits(*(const float *)op->in[1]->data));
        s->operand_order = "0";
        break;
    case QP_IR_GELU:
    case QP_IR_GELU_BY_TANH:
        OPTIONS(s, op->code == QP_IR_GELU_BY_TANH);
        break;
    case QP_IR_ARG_MAX:
    case QP_IR_ARG_MIN:
        OPTIONS(s, qp_tflite_type(op->out->dtype));
        *add_tensor(s, &QP_SCALAR_SHAPE) = p->axis;
        break;
    case QP_IR_TOP_K:
        *add_tensor(s, &QP_SCALAR_SHAPE) = (int32_t)qp_ir_channels(op->out);
        break;
    case QP_IR_SOFTMAX:
        OPTIONS(s, float_bits(1));
        break;
    case QP_IR_L2_NORMALIZE:
        OPTIONS(s, 0);
        break;
    case QP_IR_RESHAPE:
    case QP_IR_BROADCAST:
        add_sizes(s, shape->dims, shape->rank);
        break;
    case QP_IR_TRANSPOSE:
        memcpy(add_tensor(s, &QP_VECTOR_SHAPE(shape->rank)), p->order, sizeof p->order);
        break;
    case QP_IR_SLICE:
        describe_slice(s, op);
        break;
    case QP_IR_CONCAT:
        OPTIONS(s, p->axis);
        break;
    case QP_IR_GATHER:
        OPTIONS(s, p->axis, p->batch_axes);
        break;
    default:
        break;
    }
}

qp_settings qp_settings_of(const qp_ir_op *op)
{
    qp_settings s = { .options_type = qp_operator_of(op)->options_type };
    if (qp_ir_has(op, QP_IR_HAS_WINDOW) || op->code == QP_IR_TRANSPOSED_CONV)
        describe_window(&s, op);
    else if (qp_ir_has(op, QP_IR_REDUCES))
        describe_reduction(&s, op);
    else if (qp_ir_has(op, QP_IR_PADS))
        describe_padding(&s, op);
    else
        describe(&s, op);
    return s;
}
