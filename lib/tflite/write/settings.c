#include "lib/tflite/write/settings.h"

#include "lib/device/operators.h"
#include "lib/ir/window.h"

static int32_t activation_of(const qp_ir_op *op)
{
    if (op->clamp.low != 0)
        return isfinite(op->clamp.low) ? FUSES_RELU_N1_TO_1 : FUSES_NONE;
    return isfinite(op->clamp.high) ? FUSES_RELU6 : FUSES_RELU;
}

static int32_t float_bits(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* A slice that runs backwards to the first element ends at -1. */
static int32_t slice_end(const qp_ir_op *op, int axis)
{
    int32_t stride = op->params.slice.stride[axis];
    return op->params.slice.start[axis] + (int32_t)(op->out->shape.dims[axis] - 1) * stride +
           (stride < 0 ? -1 : 1);
}

static int32_t field_value(const qp_ir_op *op, qp_option_field field)
{
    const qp_ir_params *p = &op->params;
    const qp_ir_window *w = &p->window;
    /* A transposed convolution's windows lie on its result. */
    const qp_ir_value *image = qp_ir_has(op, QP_IR_HAS_WINDOW) ? op->in[0] : op->out;
    int32_t open_ends = 0;
    /* clang-format off */
    switch (field) {
    default:                        return 0;
    case QP_FIELD_KEEPS_REDUCED:    return 1;
    case QP_FIELD_BY_TANH:          return op->code == QP_IR_GELU_BY_TANH;
    case QP_FIELD_ACTIVATION:       return activation_of(op);
    case QP_FIELD_CELL_ACTIVATION:  return FUSES_TANH;
    case QP_FIELD_RESULT_TYPE:      return qp_tflite_type(op->out->dtype);
    case QP_FIELD_PADDING:          return qp_ir_is_unpadded(w) || !qp_ir_is_padded_same(w, &image->shape);
    case QP_FIELD_STRIDE_X:         return w->stride[1];
    case QP_FIELD_STRIDE_Y:         return w->stride[0];
    case QP_FIELD_DILATION_X:       return w->dilation[1];
    case QP_FIELD_DILATION_Y:       return w->dilation[0];
    case QP_FIELD_WIDTH:            return w->size[1];
    case QP_FIELD_HEIGHT:           return w->size[0];
    case QP_FIELD_DEPTH_MULTIPLIER: return (int32_t)(qp_ir_channels(op->out) / qp_ir_channels(image));
    case QP_FIELD_KEEPS_AXES:       return op->out->shape.rank != 2;
    case QP_FIELD_ALIGN_CORNERS:    return p->resize.align_corners;
    case QP_FIELD_HALF_PIXELS:      return p->resize.half_pixel_centers;
    case QP_FIELD_SLOPE:            return float_bits(*(const float *)op->in[1]->data);
    case QP_FIELD_BETA:             return float_bits(1);
    case QP_FIELD_REPEATS_EDGE:     return p->pad.repeats_edge;
    case QP_FIELD_AXIS:             return p->axis;
    case QP_FIELD_BATCH_AXES:       return p->batch_axes;
    case QP_FIELD_OPEN_ENDS:        break;
    }
    /* clang-format on */
    /* To the runtime, an end of -1 means the last element. */
    for (int axis = 0; axis < op->out->shape.rank; axis++)
        open_ends |= (slice_end(op, axis) < 0) << axis;
    return open_ends;
}

/* Adds a constant operand, whose values the caller fills. */
static int32_t *add_tensor(qp_settings *s, const qp_shape *shape)
{
    s->tensors[s->tensor_count].shape = *shape;
    return s->tensors[s->tensor_count++].values;
}

static void add_list(qp_settings *s, const int32_t *values, int count)
{
    memcpy(add_tensor(s, &QP_VECTOR_SHAPE(count)), values, (size_t)count * sizeof *values);
}

static void add_constants(qp_settings *s, const qp_ir_op *op, qp_constant_operands kind)
{
    const qp_ir_params *p = &op->params;
    const qp_ir_window *w = &p->window;
    int rank = op->out->shape.rank, count = 0;
    int32_t sizes[QP_MAX_RANK] = { 0 }, list[QP_MAX_RANK] = { 0 }, *pair;
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = (int32_t)op->out->shape.dims[axis];
    switch (kind) {
    case QP_TAKES_NONE:
        break;
    case QP_TAKES_SHAPE:
        add_list(s, sizes, rank);
        break;
    case QP_TAKES_IMAGE_SIZE:
        add_list(s, sizes + 1, 2);
        break;
    case QP_TAKES_BLOCKS:
        add_list(s, w->size, 2);
        memcpy(add_tensor(s, &(qp_shape){ 2, { 2, 2 } }),
               (int32_t[]){ w->before[0], w->after[0], w->before[1], w->after[1] },
               sizeof(int32_t[4]));
        break;
    case QP_TAKES_PADDINGS:
        pair = add_tensor(s, &(qp_shape){ 2, { rank, 2 } });
        for (int axis = 0; axis < rank; axis++, pair += 2) {
            pair[0] = p->pad.before[axis];
            pair[1] = sizes[axis] - (int32_t)op->in[0]->shape.dims[axis] - pair[0];
        }
        break;
    case QP_TAKES_BOUNDS:
        for (int axis = 0; axis < rank; axis++)
            list[axis] = slice_end(op, axis);
        add_list(s, p->slice.start, rank);
        add_list(s, list, rank);
        add_list(s, p->slice.stride, rank);
        break;
    case QP_TAKES_ORDER:
        add_list(s, p->order, rank);
        break;
    case QP_TAKES_AXIS:
        *add_tensor(s, &QP_SCALAR_SHAPE) = p->axis;
        break;
    case QP_TAKES_AXES:
        for (int axis = 0; axis < rank; axis++)
            if (p->axes >> axis & 1)
                list[count++] = axis;
        add_list(s, list, count);
        break;
    case QP_TAKES_COUNT:
        *add_tensor(s, &QP_SCALAR_SHAPE) = (int32_t)qp_ir_channels(op->out);
        break;
    }
}

qp_settings qp_settings_of(const qp_ir_op *op)
{
    const qp_operator *row = qp_operator_of(op);
    qp_settings s = { 0 };
    for (int slot = 0; row->options[slot]; slot++)
        qp_flat_set(&s.options, slot, (uint32_t)field_value(op, row->options[slot]));
    add_constants(&s, op, row->constants);
    return s;
}
