#include "lib/lower/rules/npu.h"

#include "lib/lower/rules/pieces.h"
#include "lib/lower/rules/ranks.h"

bool qp_fits_npu_only_unpadded(const qp_device *device, const qp_ir_op *op)
{
    if (!qp_ir_has(op, QP_IR_HAS_WINDOW))
        return false;
    qp_ir_op bare = *op, padded = *op;
    qp_ir_window *w = &bare.params.window;
    w->before[0] = w->before[1] = w->after[0] = w->after[1] = 0;
    padded.params.window.after[0] = 1;
    return qp_fits_npu(device, &bare) && !qp_fits_npu(device, &padded);
}

static qp_ir_value *zeros_beside(qp_ir *ir, const qp_ir_value *x, int axis, int64_t size)
{
    qp_shape shape = x->shape;
    shape.dims[axis] = size;
    return qp_ir_broadcast(ir, qp_ir_scalar(ir, QP_FLOAT32, 0), &shape);
}

qp_ir_value *qp_pad_by_joining(qp_ir *ir, qp_ir_op *op)
{
    const qp_ir_op *pad = qp_ir_made_by(op->in[0], QP_IR_PAD);
    if (!pad || pad->in_count > 1 || !qp_fits_npu_only_unpadded(ir->rule_data, op))
        return NULL;
    qp_ir_value *x = pad->in[0];
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int64_t before = pad->params.pad.before[axis];
        int64_t after = pad->out->shape.dims[axis] - x->shape.dims[axis] - before;
        qp_ir_value *parts[] = { zeros_beside(ir, x, axis, before), x,
                                 zeros_beside(ir, x, axis, after) };
        x = qp_ir_concat(ir, (qp_ir_values){ parts, 3, 3 }, axis);
    }
    x->given_range = qp_interval_union(x->given_range, pad->out->given_range);
    qp_ir_set_operand(ir, op, 0, x);
    return NULL;
}

/* Whether the ops that lead to a value, up to `depth` of them, show that it is never negative. */
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static bool is_never_negative(const qp_ir_value *x, int depth)
{
    double number;
    const qp_ir_op *op = x->producer;
    if (!op || !depth)
        return qp_ir_is_scalar(x, &number) && number >= 0;
    if (op->clamp.low >= 0 || op->code == QP_IR_ABS || op->code == QP_IR_SQRT ||
        op->code == QP_IR_RSQRT || (op->code == QP_IR_MUL && op->in[0] == op->in[1]))
        return true;
    bool keeps_sign = op->code == QP_IR_ADD || op->code == QP_IR_MUL ||
                      qp_ir_has(op, QP_IR_COPIES | QP_IR_AVERAGES);
    return keeps_sign && op->in_count <= 2 && is_never_negative(op->in[0], depth - 1) &&
           (op->in_count == 1 || is_never_negative(op->in[1], depth - 1));
}

/* 1 / sqrt(x) is one op, and 1 / x is its square. */
static qp_ir_value *inverse_by_root(qp_ir *ir, qp_ir_op *op)
{
    enum { DEPTH = 8 };
    qp_ir_value *x = op->in[1];
    double factor;
    if (op->out->is_exact || !qp_ir_is_scalar(op->in[0], &factor) || !is_never_negative(x, DEPTH))
        return NULL;
    const qp_ir_op *root = qp_ir_made_by(x, QP_IR_SQRT);
    qp_ir_value *y = qp_ir_unary(ir, QP_IR_RSQRT, root ? root->in[0] : x);
    y = root ? y : qp_ir_binary(ir, QP_IR_MUL, y, y);
    y = factor == 1 ? y : qp_ir_with_number(ir, QP_IR_MUL, y, factor);
    return qp_ir_reshape(ir, y, &op->out->shape);
}

/* A long run is averaged in two steps, if its length has a divisor. */
static qp_ir_value *mean_of_run(qp_ir *ir, const qp_ir_op *reduction, qp_ir_value *x)
{
    enum { LONGEST = 4096 };
    (void)reduction;
    const int64_t *dims = x->shape.dims;
    for (int64_t part = LONGEST; dims[2] > LONGEST && part > 1; part--)
        if (dims[2] % part == 0) {
            x = qp_ir_reshape(ir, x, QP_SHAPE(1, dims[1] * dims[2] / part, part, dims[3]));
            x = qp_ir_reshape(ir, qp_ir_reduce(ir, QP_IR_MEAN, x, 1U << 2),
                              QP_SHAPE(1, dims[1], dims[2] / part, dims[3]));
            break;
        }
    return qp_ir_reduce(ir, QP_IR_MEAN, x, 1U << 2);
}

static qp_ir_value *mean_by_runs(qp_ir *ir, qp_ir_op *op)
{
    return qp_reduce_by_runs(ir, op, mean_of_run);
}

/* A short axis is reversed by joining its elements in another order. */
static qp_ir_value *slice_forwards(qp_ir *ir, qp_ir_op *op)
{
    enum { LONGEST = 64 };
    qp_ir_op forwards = *op;
    int32_t *starts = forwards.params.slice.start, *strides = forwards.params.slice.stride;
    qp_ir_value *x = op->in[0];
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (strides[axis] < 0 && op->out->shape.dims[axis] > LONGEST)
            return NULL;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (strides[axis] > 0)
            continue;
        qp_ir_values parts = { 0 };
        for (int64_t i = 0; i < op->out->shape.dims[axis]; i++)
            qp_push(ir->ctx, &parts,
                    qp_ir_slice_axis(ir, x, axis, starts[axis] + i * strides[axis], 1, 1));
        x = qp_ir_concat(ir, parts, axis);
        starts[axis] = 0;
        strides[axis] = 1;
    }
    forwards.in = &x;
    return qp_ir_reshape(ir, qp_one_axis_at_a_time(ir, &forwards), &op->out->shape);
}

/* A broadcast that repeats each block of `inner` elements, in a tensor of `outer` such blocks. */
typedef struct repetition {
    int64_t outer, times, inner;
} repetition;

/* `times` is 0 if the op is none, or repeats along several axes. */
static repetition repetition_of(const qp_ir_op *op)
{
    repetition found = { 0 };
    const qp_shape *from = op ? &op->in[0]->shape : NULL, *to = op ? &op->out->shape : NULL;
    for (int axis = 0; op && from->rank == to->rank && axis < to->rank; axis++) {
        if (from->dims[axis] == to->dims[axis])
            continue;
        if (found.times)
            return (repetition){ 0 };
        found = (repetition){ (int64_t)qp_shape_product(from, 0, axis), to->dims[axis],
                              (int64_t)qp_shape_product(from, axis + 1, from->rank) };
    }
    return found;
}

/* Keras enlarges an image by repeating its rows, and then its pixels. */
static qp_ir_value *repeat_by_resizing(qp_ir *ir, qp_ir_op *op)
{
    const qp_ir_op *reshape = qp_ir_made_by(op->in[0], QP_IR_RESHAPE);
    const qp_ir_op *first = reshape ? qp_ir_made_by(reshape->in[0], QP_IR_BROADCAST) : NULL;
    repetition rows = repetition_of(first), pixels = repetition_of(op);
    if (!first || !rows.times || !pixels.times || rows.inner % pixels.inner)
        return NULL;
    qp_shape small = { 4, { 1, rows.outer, rows.inner / pixels.inner, pixels.inner } },
             large = small;
    large.dims[1] *= rows.times;
    large.dims[2] *= pixels.times;
    /* With other factors, the runtime's float positions may round to the pixel before. */
    if (rows.times != pixels.times || rows.times & (rows.times - 1) || rows.times > 8)
        return NULL;
    qp_ir_draft resize = { QP_IR_RESIZE_NEAREST, QP_IR_IN(qp_ir_reshape(ir, first->in[0], &small)),
                           .shape = large };
    return qp_ir_reshape(ir, qp_ir_add(ir, &resize), &op->out->shape);
}

qp_ir_value *qp_keep_on_npu(qp_ir *ir, qp_ir_op *op)
{
    static qp_ir_rule *const rules[QP_IR_COUNT] = {
        [QP_IR_DIV] = inverse_by_root,
        [QP_IR_MEAN] = mean_by_runs,
        [QP_IR_SLICE] = slice_forwards,
        [QP_IR_BROADCAST] = repeat_by_resizing,
    };
    /* A computed scalar would keep its reader on the CPU. */
    for (size_t slot = 0; qp_ir_has(op, QP_IR_IS_ELEMENTWISE) && slot < op->in_count; slot++) {
        qp_ir_value *x = op->in[slot];
        if (op->out->shape.rank && !x->shape.rank && !x->data)
            qp_ir_set_operand(ir, op, slot, qp_ir_reshape(ir, x, &QP_VECTOR_SHAPE(1)));
    }
    if (!rules[op->code] || !qp_ir_is_real(op->out))
        return NULL;
    return op->code == QP_IR_DIV || !qp_fits_npu(ir->rule_data, op) ? rules[op->code](ir, op)
                                                                    : NULL;
}
