/* Reductions, and the normalizations that are built on them. */
#include "lib/onnx/ops/families.h"

#include "lib/ir/compose/axes.h"
#include "lib/ir/compose/formulas.h"

/* Variants: what is done before a sum, and after it. */
enum { OF_MAGNITUDES = 1, OF_SQUARES = 2, OF_EXPONENTIALS = 4, THEN_ROOT = 8, THEN_LOG = 16 };

static qp_view squared(qp_ir *ir, qp_view x)
{
    return qp_view_binary(ir, QP_IR_MUL, x, x);
}

static qp_view reduce_with(qp_ir *ir, qp_ir_code code, int variant, qp_view x, uint32_t axes)
{
    qp_view peak = { 0 };
    if (variant & OF_EXPONENTIALS) {
        peak = qp_view_reduce(ir, QP_IR_REDUCE_MAX, x, axes);
        x = qp_view_unary(ir, QP_IR_EXP, qp_view_binary(ir, QP_IR_SUB, x, peak));
    }
    x = variant & OF_MAGNITUDES ? qp_view_unary(ir, QP_IR_ABS, x)
        : variant & OF_SQUARES  ? squared(ir, x)
                                : x;
    if (x.value->dtype == QP_BOOL)
        code = code == QP_IR_REDUCE_MAX   ? QP_IR_REDUCE_ANY
               : code == QP_IR_REDUCE_MIN ? QP_IR_REDUCE_ALL
                                          : code;
    x = qp_view_reduce(ir, code, x, axes);
    x = variant & (THEN_ROOT | THEN_LOG)
            ? qp_view_unary(ir, variant & THEN_ROOT ? QP_IR_SQRT : QP_IR_LOG, x)
            : x;
    return peak.value ? qp_view_binary(ir, QP_IR_ADD, x, peak) : x;
}

static qp_view reduce(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    uint32_t axes = qp_onnx_axis_bits(c, 1, x.shape.rank,
                                      qp_onnx_int(c, "noop_with_empty_axes", 0) ? 0 : x.shape.rank);
    qp_view y = reduce_with(c->ir, c->row->code, c->row->variant, x, axes);
    return qp_onnx_int(c, "keepdims", 1) ? y : qp_view_remove_axes(c->ir, y, axes);
}

static qp_view arg(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_view_join_parts(ir, qp_onnx_in(c, 0));
    int axis = qp_onnx_axis(c, 0, x.shape.rank), place = x.order[axis];
    bool takes_last = qp_onnx_int(c, "select_last_index", 0);
    qp_ir_draft draft = { c->row->code,
                          QP_IR_IN(takes_last ? qp_ir_reverse(ir, x.value, place) : x.value),
                          .dtype = QP_INT64 };
    draft.params.axis = place;
    qp_ir_value *y = qp_ir_add(ir, &draft);
    y = takes_last ? qp_ir_with_number_first(ir, QP_IR_SUB, (double)x.shape.dims[axis] - 1, y) : y;
    x = qp_view_like(x, qp_ir_insert_axis(ir, y, place));
    return qp_onnx_int(c, "keepdims", 1) ? x : qp_view_remove_axes(ir, x, 1U << axis);
}

/* It is its own inverse. -1 - x holds any integer, signed or not, in its own type. */
static qp_ir_value *in_reverse_order(qp_ir *ir, qp_ir_value *x)
{
    return qp_ir_is_real(x) ? qp_ir_with_number(ir, QP_IR_MUL, x, -1)
                            : qp_ir_with_number_first(ir, QP_IR_SUB, -1, x);
}

static qp_view top_k(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in(c, 0);
    x = qp_view_with_last(ir, x, qp_onnx_axis(c, -1, x.shape.rank));
    int64_t count = c->opset < 10 ? qp_onnx_int(c, "k", 0) : *qp_onnx_counted(c, "k", 1, 1, 0);
    bool takes_least = !qp_onnx_int(c, "largest", 1);
    qp_ir_value *y = qp_ir_top_k(ir, takes_least ? in_reverse_order(ir, x.value) : x.value, count);
    qp_onnx_give(c, qp_view_like(x, takes_least ? in_reverse_order(ir, y) : y));
    qp_onnx_give(c, qp_view_like(x, qp_ir_cast(ir, y->next_result, QP_INT64)));
    return QP_ONNX_GIVEN;
}

static qp_view cumsum(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    int axis =
        qp_ir_resolve_axis(c->ir, *qp_onnx_counted(c, "axis", 1, 1, INT32_MAX), x.shape.rank);
    x = qp_view_join_parts(c->ir, x);
    return qp_view_like(x, qp_ir_cumsum(c->ir, x.value, x.order[axis], qp_onnx_int(c, "reverse", 0),
                                        qp_onnx_int(c, "exclusive", 0)));
}

/* Before opset 13, it normalizes all axes from `axis` on together. */
static qp_view softmax(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    qp_shape shape = x.shape, merged = shape;
    int axis = qp_onnx_axis(c, c->opset < 13 ? 1 : -1, shape.rank);
    if (c->opset < 13) {
        merged.rank = axis + 1;
        merged.dims[axis] = (int64_t)qp_shape_product(&shape, axis, shape.rank);
    }
    x = qp_view_with_last(c->ir, qp_view_reshape(c->ir, x, &merged), axis);
    return qp_view_reshape(c->ir, qp_view_unary(c->ir, c->row->code, x), &shape);
}

/* Normalizations */

static float epsilon_of(qp_onnx_call *c)
{
    return qp_onnx_float(c, "epsilon", 1e-5F);
}

/* 1 / sqrt(mean(x^2) + epsilon) */
static qp_view inverse_deviation(qp_onnx_call *c, qp_view x, uint32_t axes)
{
    qp_view variance = qp_view_reduce(c->ir, QP_IR_MEAN, squared(c->ir, x), axes);
    return qp_view_unary(c->ir, QP_IR_RSQRT,
                         qp_view_with_number(c->ir, QP_IR_ADD, variance, epsilon_of(c)));
}

typedef struct standardized {
    qp_view y, mean, factor;
} standardized;

/* Over all axes from `first` on. */
static standardized standardize(qp_onnx_call *c, qp_view x, int first)
{
    standardized s = { .mean = qp_view_reduce(c->ir, QP_IR_MEAN, x, ~0U << first) };
    x = qp_view_binary(c->ir, QP_IR_SUB, x, s.mean);
    s.factor = inverse_deviation(c, x, ~0U << first);
    s.y = qp_view_binary(c->ir, QP_IR_MUL, x, s.factor);
    return s;
}

static qp_view layer_norm(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    standardized s = standardize(c, x, qp_onnx_axis(c, -1, x.shape.rank));
    qp_view y = qp_view_binary(c->ir, QP_IR_MUL, s.y, qp_onnx_in(c, 1));
    qp_onnx_give(c, qp_onnx_has(c, 2) ? qp_view_binary(c->ir, QP_IR_ADD, y, qp_onnx_in(c, 2)) : y);
    qp_onnx_give(c, s.mean);
    qp_onnx_give(c, s.factor);
    return QP_ONNX_GIVEN;
}

static qp_view rms_norm(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in(c, 0);
    qp_view factor = inverse_deviation(c, x, ~0U << qp_onnx_axis(c, -1, x.shape.rank));
    return qp_view_binary(c->ir, QP_IR_MUL, qp_view_binary(c->ir, QP_IR_MUL, x, factor),
                          qp_onnx_in(c, 1));
}

/* An operand with a value for each place along axis 1 of `x`, in a shape that broadcasts to it. */
static qp_view by_channel(qp_onnx_call *c, size_t slot, const qp_view *x)
{
    qp_shape shape = { x->shape.rank - 1, { x->shape.dims[1], 1, 1, 1, 1, 1, 1, 1 } };
    return qp_view_reshape(c->ir, qp_onnx_in(c, slot), &shape);
}

static qp_view scale_channels(qp_onnx_call *c, qp_view x)
{
    qp_view y = qp_view_binary(c->ir, QP_IR_MUL, x, by_channel(c, 1, &x));
    return qp_view_binary(c->ir, QP_IR_ADD, y, by_channel(c, 2, &x));
}

static qp_view instance_norm(qp_onnx_call *c)
{
    return scale_channels(c, standardize(c, qp_onnx_in_with_rank(c, 0, 3, QP_MAX_RANK), 2).y);
}

/* Before opset 21, the scale and the bias have a value for each group. */
static qp_view group_norm(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in_with_rank(c, 0, 2, QP_MAX_RANK);
    int64_t groups = qp_onnx_int(c, "num_groups", 0), batch = x.shape.dims[0];
    qp_onnx_require_of(c, "num_groups", groups > 0 && x.shape.dims[1] % groups == 0);
    qp_view y =
        qp_view_reshape(ir, x, QP_SHAPE(batch, groups, (int64_t)x.value->count / batch / groups));
    y = standardize(c, y, 2).y;
    return c->opset < 21 ? qp_view_reshape(ir, scale_channels(c, y), &x.shape)
                         : scale_channels(c, qp_view_reshape(ir, y, &x.shape));
}

/* A copy that outlasts the pruning of the constant. */
static const float *kept(qp_ir *ir, const qp_ir_value *constant)
{
    return (const float *)qp_intern(ir->ctx, (qp_str){ constant->data, qp_ir_size(constant) }).data;
}

/* The samples are held against the statistics of the first batch norm. `x` lies as `layout` does.
 */
static void note_first_norm(qp_onnx_call *c, qp_view layout, qp_ir_value *x,
                            const qp_ir_value *means, const qp_ir_value *variances)
{
    qp_view whole = qp_view_like(layout, x);
    qp_ir_norm *norm = &c->ir->first_norm;
    if (!norm->input && !x->data && means->data && variances->data && qp_ir_is_real(means) &&
        qp_ir_is_real(variances) && qp_shapes_equal(&whole.shape, &layout.shape))
        *norm = (qp_ir_norm){ c->node->name,
                              c->node->inputs.items[0],
                              kept(c->ir, means),
                              kept(c->ir, variances),
                              means->count,
                              x->shape.rank - 1 - layout.order[1],
                              x };
}

static qp_view batch_norm(qp_onnx_call *c)
{
    qp_view x = qp_onnx_in_with_rank(c, 0, 2, QP_MAX_RANK);
    qp_onnx_require_of(c, "spatial", qp_onnx_int(c, "spatial", 1));
    bool trains = qp_onnx_int(c, "training_mode", 0);
    for (size_t i = 1; c->opset < 14 && i < c->node->outputs.count; i++)
        trains |= c->node->outputs.items[i].size > 0;
    qp_ir_require(
        c->ir, !trains,
        "it takes the batch's statistics, as in training. Call model.eval() before the export");
    qp_view operands[] = { x, by_channel(c, 1, &x), by_channel(c, 2, &x), by_channel(c, 3, &x),
                           by_channel(c, 4, &x) };
    qp_ir_value *in[QP_LENGTH(operands)];
    qp_view y = qp_view_lay_alike(c->ir, operands, QP_LENGTH(operands), in);
    note_first_norm(c, y, in[0], in[3], in[4]);
    y.value = qp_ir_batch_norm(c->ir, in[0], in[3], in[4], epsilon_of(c), in[1], in[2]);
    return y;
}

/* The least norm keeps a row of zeros at zero. */
static qp_view lp_norm(qp_onnx_call *c)
{
    qp_ir *ir = c->ir;
    qp_view x = qp_onnx_in(c, 0);
    int64_t p = qp_onnx_int(c, "p", 2);
    qp_onnx_require_of(c, "p", p == 1 || p == 2);
    qp_view norm = reduce_with(ir, QP_IR_SUM, p == 1 ? OF_MAGNITUDES : OF_SQUARES | THEN_ROOT, x,
                               1U << qp_onnx_axis(c, -1, x.shape.rank));
    return qp_view_binary(ir, QP_IR_DIV, x, qp_view_with_number(ir, QP_IR_MAXIMUM, norm, 1e-20));
}

static qp_view local_response_norm(qp_onnx_call *c)
{
    qp_ir_value *x = qp_view_image(c->ir, qp_onnx_in_with_rank(c, 0, 2, QP_MAX_RANK));
    int64_t size = qp_onnx_int(c, "size", 0);
    qp_onnx_require_of(c, "size", size > 0);
    return qp_view_of_image(qp_ir_local_response_norm(
        c->ir, x, (size - 1) / 2, size / 2, qp_onnx_float(c, "bias", 1),
        qp_onnx_float(c, "alpha", 1e-4F) / (double)size, qp_onnx_float(c, "beta", 0.75F)));
}

#define REDUCTION(name, op, kind)                                                                  \
    {                                                                                              \
        name, reduce, QP_ONNX_KEEPS_AXES, op, kind, NULL                                           \
    }

/* The stash type is that of the statistics, and all real numbers are float32 here. */
const qp_onnx_row qp_onnx_reduction_rows[] = {
    REDUCTION("ReduceSum", QP_IR_SUM, 0),
    REDUCTION("ReduceMean", QP_IR_MEAN, 0),
    REDUCTION("ReduceProd", QP_IR_REDUCE_PROD, 0),
    REDUCTION("ReduceMax", QP_IR_REDUCE_MAX, 0),
    REDUCTION("ReduceMin", QP_IR_REDUCE_MIN, 0),
    REDUCTION("ReduceL1", QP_IR_SUM, OF_MAGNITUDES),
    REDUCTION("ReduceL2", QP_IR_SUM, OF_SQUARES | THEN_ROOT),
    REDUCTION("ReduceSumSquare", QP_IR_SUM, OF_SQUARES),
    REDUCTION("ReduceLogSum", QP_IR_SUM, THEN_LOG),
    REDUCTION("ReduceLogSumExp", QP_IR_SUM, OF_EXPONENTIALS | THEN_LOG),
    { "ArgMax", arg, .code = QP_IR_ARG_MAX },
    { "ArgMin", arg, .code = QP_IR_ARG_MIN },
    { "TopK", top_k, .harmless = "sorted" },
    { "CumSum", cumsum, .traits = QP_ONNX_KEEPS_AXES },
    { "Softmax", softmax, QP_ONNX_KEEPS_AXES, .code = QP_IR_SOFTMAX },
    { "LogSoftmax", softmax, QP_ONNX_KEEPS_AXES, .code = QP_IR_LOG_SOFTMAX },
    { "LayerNormalization", layer_norm, QP_ONNX_KEEPS_AXES, .harmless = "stash_type" },
    { "RMSNormalization", rms_norm, QP_ONNX_KEEPS_AXES, .harmless = "stash_type" },
    { "GroupNormalization", group_norm, QP_ONNX_TAKES_IMAGE, .harmless = "stash_type" },
    { "InstanceNormalization", instance_norm, .traits = QP_ONNX_TAKES_IMAGE },
    { "BatchNormalization", batch_norm, QP_ONNX_TAKES_IMAGE, .harmless = "momentum" },
    { "LpNormalization", lp_norm, .traits = QP_ONNX_KEEPS_AXES },
    { "LRN", local_response_norm, .traits = QP_ONNX_TAKES_IMAGE },
    { 0 },
};
