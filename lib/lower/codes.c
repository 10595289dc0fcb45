#include "lib/lower/codes.h"

#include "lib/execute/integer.h"
#include "lib/lower/rules/pieces.h"
#include "lib/quantize/recipe.h"

/* The two bytes of 16-bit codes, as signed digits: code = 256 * high + low + 128. */
static void split_bytes(qp_ir *ir, qp_ir_value *x, qp_ir_value *bytes[2])
{
    size_t largest_computed = ir->largest_computed;
    ir->largest_computed = SIZE_MAX; /* so that a table becomes two tables */
    qp_ir_value *codes = qp_ir_cast(ir, qp_ir_reshape(ir, x, &QP_VECTOR_SHAPE(x->count)), QP_INT32);
    qp_ir_value *high =
        qp_ir_with_number(ir, QP_IR_DIV, qp_ir_with_number(ir, QP_IR_ADD, codes, -INT16_MIN), 256);
    qp_ir_value *low =
        qp_ir_binary(ir, QP_IR_SUB, codes, qp_ir_with_number(ir, QP_IR_MUL, high, 256));
    high = qp_ir_with_number(ir, QP_IR_ADD, high, INT8_MIN);
    low = qp_ir_with_number(ir, QP_IR_ADD, low, -INT16_MIN + INT8_MIN);
    bytes[0] = qp_ir_reshape(ir, qp_ir_cast(ir, high, QP_INT8), &x->shape);
    bytes[1] = qp_ir_reshape(ir, qp_ir_cast(ir, low, QP_INT8), &x->shape);
    ir->largest_computed = largest_computed;
}

static qp_ir_value *gather_bytes(qp_ir *ir, const qp_device *device, const qp_ir_op *op)
{
    (void)device;
    qp_ir_value *bytes[2];
    split_bytes(ir, op->in[0], bytes);
    for (int i = 0; i < 2; i++) {
        qp_ir_draft draft = { op->code, QP_IR_IN(bytes[i], op->in[1]), op->params };
        bytes[i] = qp_ir_cast(ir, qp_ir_add(ir, &draft), QP_INT32);
        if (bytes[i]->shape.rank > 4)
            bytes[i] = qp_ir_reshape(ir, bytes[i], &QP_VECTOR_SHAPE(op->out->count));
    }
    qp_ir_value *codes =
        qp_ir_binary(ir, QP_IR_ADD, qp_ir_with_number(ir, QP_IR_MUL, bytes[0], 256), bytes[1]);
    qp_ir_draft cast = { QP_IR_CAST, QP_IR_IN(qp_ir_with_number(ir, QP_IR_ADD, codes, -INT8_MIN)),
                         .dtype = QP_INT16, .quantization = op->out->quantization };
    return qp_ir_reshape(ir, qp_ir_add(ir, &cast), &op->out->shape);
}

static qp_ir_value *mirror_by_slices(qp_ir *ir, const qp_device *device, const qp_ir_op *op)
{
    qp_ir_value *x = op->in[0];
    qp_shape shape = x->shape;
    int64_t skipped = !op->params.pad.repeats_edge;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = shape.dims[axis], before = op->params.pad.before[axis];
        int64_t after = op->out->shape.dims[axis] - size - before;
        if (!before && !after)
            continue;
        x = qp_ir_reshape(ir, x,
                          QP_SHAPE((int64_t)qp_shape_product(&shape, 0, axis), size,
                                   (int64_t)qp_shape_product(&shape, axis + 1, shape.rank)));
        qp_ir_values parts = { 0 };
        if (before)
            qp_push(ir->ctx, &parts, qp_ir_slice_axis(ir, x, 1, before - 1 + skipped, before, -1));
        qp_push(ir->ctx, &parts, x);
        if (after)
            qp_push(ir->ctx, &parts, qp_ir_slice_axis(ir, x, 1, size - 1 - skipped, after, -1));
        x = qp_join(ir, device, parts, 1);
        shape.dims[axis] += before + after;
    }
    return qp_ir_reshape(ir, x, &shape);
}

static qp_ir_value *minimum_by_halves(qp_ir *ir, const qp_device *device, const qp_ir_op *op)
{
    (void)device;
    return qp_reduce_by_halves(ir, op);
}

/* A constant on the grid of `like`, whose codes the caller fills. */
static qp_ir_value *new_codes(qp_ir *ir, const qp_ir_value *like, const qp_shape *shape)
{
    qp_ir_value *constant = qp_ir_new_value(ir, like->dtype, shape);
    constant->quantization = like->quantization;
    qp_ir_allocate(ir, constant);
    memset(constant->data, 0, qp_ir_size(constant));
    return constant;
}

static qp_ir_value *on_same_grid(qp_ir *ir, qp_ir_code code, qp_ir_value *x, qp_ir_value *constant)
{
    return qp_ir_add(
        ir, &(qp_ir_draft){ code, QP_IR_IN(x, constant), .quantization = x->quantization });
}

static qp_ir_value *broadcast_by_sum(qp_ir *ir, const qp_device *device, const qp_ir_op *op)
{
    qp_ir_value *x = op->in[0];
    qp_shape added = op->out->shape;
    if (added.rank > device->kernels[QP_IR_ADD].most_axes)
        return op->out;
    for (int i = 1; i <= x->shape.rank; i++)
        added.dims[added.rank - i] /= x->shape.dims[x->shape.rank - i];
    return on_same_grid(ir, QP_IR_ADD, x, new_codes(ir, x, &added));
}

/* A constant mask becomes two bounds, which meet at the fill where it applies. */
static qp_ir_value *mask_by_bounds(qp_ir *ir, const qp_device *device, const qp_ir_op *op)
{
    (void)device;
    const qp_ir_value *mask = op->in[0];
    bool fills_if_true = op->in[1]->data != NULL;
    qp_ir_value *fill = op->in[fills_if_true ? 1 : 2], *x = op->in[fills_if_true ? 2 : 1];
    if (!mask->data || !fill->data || fill->count != 1 || fill->shape.rank > x->shape.rank)
        return op->out;
    qp_interval all = qp_code_range(x->dtype, x->quantization);
    qp_ir_value *low = new_codes(ir, x, &mask->shape), *high = new_codes(ir, x, &mask->shape);
    for (size_t i = 0; i < mask->count; i++) {
        bool fills = (((const float *)mask->data)[i] != 0) == fills_if_true;
        ((float *)low->data)[i] = fills ? *(const float *)fill->data : all.low;
        ((float *)high->data)[i] = fills ? *(const float *)fill->data : all.high;
    }
    return on_same_grid(ir, QP_IR_MINIMUM, on_same_grid(ir, QP_IR_MAXIMUM, x, low), high);
}

/* The NPU's compiler fails on an ARG_MAX of floats, and passes an ARG_MIN on to the CPU. */
static qp_ir_value *position_by_negating(qp_ir *ir, const qp_ir_op *op)
{
    qp_ir_value *x = op->in[0], *flat = qp_ir_reshape(ir, x, &QP_VECTOR_SHAPE(x->count));
    qp_ir_value *negated = qp_ir_reshape(ir, qp_ir_with_number(ir, QP_IR_MUL, flat, -1), &x->shape);
    qp_ir_draft draft = qp_ir_draft_of(op);
    draft.code = QP_IR_ARG_MIN;
    draft.in = &negated;
    return qp_ir_add(ir, &draft);
}

qp_ir_value *qp_fit_to_device(qp_ir *ir, const qp_device *device, qp_ir_value *result)
{
    typedef qp_ir_value *builder(qp_ir *, const qp_device *, const qp_ir_op *);
    static const struct {
        builder *for_cpu, *for_npu;
    } rows[QP_IR_COUNT] = {
        [QP_IR_GATHER] = { gather_bytes, NULL },
        [QP_IR_GATHER_ND] = { gather_bytes, NULL },
        [QP_IR_MIRROR_PAD] = { mirror_by_slices, NULL },
        [QP_IR_REDUCE_MIN] = { minimum_by_halves, NULL },
        [QP_IR_BROADCAST] = { NULL, broadcast_by_sum },
        [QP_IR_SELECT] = { NULL, mask_by_bounds },
    };
    const qp_ir_op *op = result->producer;
    if (op && device->npu && op->code == QP_IR_ARG_MAX && qp_ir_is_real(op->in[0]))
        return position_by_negating(ir, op);
    if (!op || !qp_ir_is_quantized(result))
        return result;
    if (op->code == QP_IR_MEAN && qp_has_rule(device, op, QP_BETTER_AS_POOL) &&
        qp_reduces_pixels(op) &&
        qp_quantization_equal(op->in[0]->quantization, result->quantization))
        return qp_pool_across(ir, QP_IR_AVERAGE_POOL, op->in[0], true);
    builder *build = !qp_takes_type(device, op)                   ? rows[op->code].for_cpu
                     : device->npu && !qp_runs_on_npu(device, op) ? rows[op->code].for_npu
                                                                  : NULL;
    return build ? build(ir, device, op) : result;
}

/* The weights of `count` output channels, from `first` on. */
static qp_ir_value *some_weights(qp_ir *ir, const qp_ir_value *all, size_t first, size_t count)
{
    qp_shape shape = all->shape;
    shape.dims[shape.rank - 1] = (int64_t)count;
    qp_ir_value *some = qp_ir_new_value(ir, all->dtype, &shape);
    qp_ir_weights *w = qp_clone(ir->ctx, *all->weights);
    w->codes = qp_alloc_raw(ir->ctx, some->count);
    w->scales += first;
    for (size_t row = 0; row < some->count / count; row++)
        memcpy(w->codes + row * count, all->weights->codes + row * qp_ir_channels(all) + first,
               count);
    some->weights = w;
    some->name = all->name;
    return some;
}

qp_ir_value *qp_split_groups(qp_ir *ir, const qp_device *device, const qp_ir_op *layer)
{
    int64_t depth = layer->in[1]->shape.dims[2];
    size_t groups = qp_ir_channels(layer->in[0]) / (size_t)depth;
    size_t outputs = qp_ir_channels(layer->out) / groups;
    qp_ir_values parts = { 0 };
    for (size_t group = 0; group < groups; group++) {
        qp_ir_value *bias = qp_ir_new_value(ir, layer->in[2]->dtype, &QP_VECTOR_SHAPE(outputs));
        bias->data = (int64_t *)layer->in[2]->data + group * outputs;
        qp_ir_value *in[] = { qp_ir_slice_axis(ir, layer->in[0], 3, (int64_t)group * depth, depth,
                                               1),
                              some_weights(ir, layer->in[1], group * outputs, outputs), bias };
        qp_ir_draft draft = qp_ir_draft_of(layer);
        draft.in = in;
        qp_push(ir->ctx, &parts, qp_ir_add(ir, &draft));
    }
    return qp_join(ir, device, parts, 3);
}
