#include "lib/prepare/freeze/evaluate.h"

#include "lib/numbers/kernels.h"
#include "lib/prepare/freeze/movement.h"

#include <math.h>

#define FORMULA(name, expression)                                                                  \
    static double name(double a, double b)                                                         \
    {                                                                                              \
        (void)a, (void)b;                                                                          \
        return expression;                                                                         \
    }

FORMULA(sum, a + b)
FORMULA(difference, a - b)
FORMULA(quotient, a / b)
FORMULA(squared_difference, (a - b) * (a - b))
FORMULA(greater, a > b || isnan(a) ? a : b)
FORMULA(lesser, a < b || isnan(a) ? a : b)
FORMULA(negative, -a)
FORMULA(magnitude, fabs(a))
FORMULA(root, sqrt(a))
FORMULA(inverse_root, 1 / sqrt(a))
FORMULA(inverse, 1 / a)
FORMULA(exponential, exp(a))
FORMULA(hyperbolic, tanh(a))
FORMULA(logistic, 1 / (1 + exp(-a)))
FORMULA(rectified, a < 0 ? 0 : a)
FORMULA(zero, 0)
FORMULA(one, 1)

/* Gives the result its type and shape, and returns its memory; NULL if it may not have them. */
static char *allocate(qp_evaluation *e, qp_dtype dtype, const qp_shape *shape)
{
    int64_t count = qp_shape_count(shape), allowed = QP_FREE_ELEMENTS;
    for (uint32_t i = 0; i < e->node->input_count; i++)
        allowed += qp_shape_count(&e->inputs[i].shape);
    if (count <= 0 || count > allowed)
        return NULL;
    size_t size = (size_t)count * qp_dtype_size(dtype);
    char *data = qp_alloc_raw(e->ctx, size);
    e->result = (qp_value){ dtype, *shape, { data, size } };
    return data;
}

/* An op with one operand gets it twice. */
static bool elementwise(qp_evaluation *e, qp_formula *formula)
{
    qp_view a = qp_view_of(&e->inputs[0]), b = qp_view_of(&e->inputs[e->node->input_count > 1]);
    qp_shape shape = a.shape.rank > b.shape.rank ? a.shape : b.shape;
    const qp_shape *shorter = a.shape.rank > b.shape.rank ? &b.shape : &a.shape;
    for (int axis = 0, added = shape.rank - shorter->rank; axis < shorter->rank; axis++)
        if (shape.dims[added + axis] == 1)
            shape.dims[added + axis] = shorter->dims[axis];
    if (a.dtype != QP_FLOAT32 || b.dtype != QP_FLOAT32 || !qp_view_broadcast(&a, &shape) ||
        !qp_view_broadcast(&b, &shape) || qp_str_is(qp_attr_string(e->node, "data_format"), "NCHW"))
        return false;
    char *out = allocate(e, QP_FLOAT32, &shape);
    if (out)
        qp_view_combine(e->ctx, &a, &b, formula, out);
    return out;
}

static bool reduce(qp_evaluation *e, qp_formula *formula)
{
    qp_view view = qp_view_of(&e->inputs[0]);
    qp_shape kept = view.shape, shape = QP_SCALAR_SHAPE;
    unsigned axes;
    if (view.dtype != QP_FLOAT32 || !qp_read_axes(&e->inputs[1], view.shape.rank, &axes))
        return false;
    for (int axis = 0; axis < kept.rank; axis++) {
        if (axes >> axis & 1)
            kept.dims[axis] = 1;
        if (!(axes >> axis & 1) || qp_attr_bool(e->node, "keep_dims", false))
            shape.dims[shape.rank++] = kept.dims[axis];
    }
    char *out = allocate(e, QP_FLOAT32, &shape);
    size_t count = (size_t)qp_shape_count(&shape), size = count * sizeof(double);
    double *totals = qp_alloc_raw(e->ctx, size);
    for (size_t i = 0; i < count; i++)
        totals[i] = formula == sum ? 0 : formula == greater ? -INFINITY : INFINITY;
    qp_view spread = qp_view_of(&(qp_value){ QP_FLOAT64, kept, { (const char *)totals, size } });
    qp_view_broadcast(&spread, &view.shape);
    qp_view_reduce(&view, &spread, formula);

    double terms = e->node->op == QP_OP_MEAN ? (double)qp_shape_count(&view.shape) / count : 1;
    for (size_t i = 0; i < count; i++)
        qp_store_float(out, i, (float)(totals[i] / terms));
    qp_release(e->ctx, totals, size);
    return true;
}

static bool cast(qp_evaluation *e)
{
    const qp_value *input = &e->inputs[0];
    if (qp_node_type(e->node) != QP_FLOAT32 || isnan(qp_value_at(input, 0)))
        return false;
    char *out = allocate(e, QP_FLOAT32, &input->shape);
    for (size_t i = 0; i < e->result.data.size / sizeof(float); i++)
        qp_store_float(out, i, (float)qp_value_at(input, i));
    return true;
}

static bool measure(qp_evaluation *e)
{
    const qp_shape *shape = &e->inputs[0].shape;
    qp_dtype dtype = qp_attr_type(e->node, "out_type", QP_INT32) == QP_INT64 ? QP_INT64 : QP_INT32;
    char *out = allocate(e, dtype, &QP_VECTOR_SHAPE(shape->rank));
    for (size_t i = 0, size = qp_dtype_size(dtype); out && i < (size_t)shape->rank; i++)
        memcpy(out + i * size, &shape->dims[i], size);
    return out;
}

/* Pack is a concat of inputs that each have one more axis, of size 1. */
static bool join(qp_evaluation *e)
{
    bool packs = e->node->op == QP_OP_PACK, axis_first = e->node->op == QP_OP_CONCAT;
    const qp_value *parts = e->inputs + axis_first;
    size_t count = e->node->input_count - !packs;
    qp_shape shape = parts->shape;
    double number = packs ? (double)qp_attr_int(e->node, "axis", 0)
                          : qp_value_at(&e->inputs[axis_first ? 0 : count], 0);
    int axis = qp_axis_of(number, shape.rank + packs);
    if (axis < 0 || (packs && !qp_shape_insert(&shape, axis)))
        return false;

    shape.dims[axis] = 0;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].dtype != parts->dtype || parts[i].shape.rank != parts->shape.rank)
            return false;
        for (int other = 0; other < parts->shape.rank; other++)
            if ((packs || other != axis) && parts[i].shape.dims[other] != parts->shape.dims[other])
                return false;
        shape.dims[axis] += packs ? 1 : parts[i].shape.dims[axis];
    }
    char *out = allocate(e, parts->dtype, &shape);
    shape.rank = axis;
    for (size_t row = 0, rows = (size_t)qp_shape_count(&shape); out && row < rows; row++)
        for (size_t i = 0; i < count; out += parts[i++].data.size / rows)
            memcpy(out, parts[i].data.data + parts[i].data.size / rows * row,
                   parts[i].data.size / rows);
    return out;
}

static bool move(qp_evaluation *e, qp_movement *movement)
{
    qp_view view = qp_view_of(&e->inputs[qp_is_operand(e->node, 0) ? 0 : 1]);
    if (!movement(e, &view))
        return false;
    if (qp_has_trait(e->node, QP_RESHAPES)) {
        e->result = (qp_value){ view.dtype, view.shape, e->inputs[0].data };
        return qp_shape_count(&view.shape) == qp_shape_count(&e->inputs[0].shape);
    }
    char *out = allocate(e, view.dtype, &view.shape);
    if (out)
        qp_view_copy(e->ctx, &view, out);
    return out;
}

static const struct method {
    qp_formula *formula;
    qp_movement *movement;
    bool (*other)(qp_evaluation *e);
} methods[QP_OP_COUNT] = {
    [QP_OP_ADD] = { .formula = sum },
    [QP_OP_ADD_V2] = { .formula = sum },
    [QP_OP_BIAS_ADD] = { .formula = sum },
    [QP_OP_SUB] = { .formula = difference },
    [QP_OP_MUL] = { .formula = qp_product },
    [QP_OP_REAL_DIV] = { .formula = quotient },
    [QP_OP_POW] = { .formula = pow },
    [QP_OP_SQUARED_DIFFERENCE] = { .formula = squared_difference },
    [QP_OP_MAXIMUM] = { .formula = greater },
    [QP_OP_MINIMUM] = { .formula = lesser },
    [QP_OP_SQUARE] = { .formula = qp_product },
    [QP_OP_NEG] = { .formula = negative },
    [QP_OP_ABS] = { .formula = magnitude },
    [QP_OP_SQRT] = { .formula = root },
    [QP_OP_RSQRT] = { .formula = inverse_root },
    [QP_OP_RECIPROCAL] = { .formula = inverse },
    [QP_OP_EXP] = { .formula = exponential },
    [QP_OP_TANH] = { .formula = hyperbolic },
    [QP_OP_SIGMOID] = { .formula = logistic },
    [QP_OP_RELU] = { .formula = rectified },
    [QP_OP_ZEROS_LIKE] = { .formula = zero },
    [QP_OP_ONES_LIKE] = { .formula = one },
    [QP_OP_SUM] = { .formula = sum },
    [QP_OP_MEAN] = { .formula = sum },
    [QP_OP_MAX] = { .formula = greater },
    [QP_OP_MIN] = { .formula = lesser },
    [QP_OP_RESHAPE] = { .movement = qp_move_reshape },
    [QP_OP_EXPAND_DIMS] = { .movement = qp_move_expand },
    [QP_OP_SQUEEZE] = { .movement = qp_move_squeeze },
    [QP_OP_TRANSPOSE] = { .movement = qp_move_transpose },
    [QP_OP_REVERSE] = { .movement = qp_move_reverse },
    [QP_OP_FILL] = { .movement = qp_move_broadcast },
    [QP_OP_BROADCAST_TO] = { .movement = qp_move_broadcast },
    [QP_OP_SLICE] = { .movement = qp_move_slice },
    [QP_OP_STRIDED_SLICE] = { .movement = qp_move_strided_slice },
    [QP_OP_SPLIT] = { .movement = qp_move_split },
    [QP_OP_UNPACK] = { .movement = qp_move_unpack },
    [QP_OP_CONCAT] = { .other = join },
    [QP_OP_CONCAT_V2] = { .other = join },
    [QP_OP_PACK] = { .other = join },
    [QP_OP_CAST] = { .other = cast },
    [QP_OP_SHAPE] = { .other = measure },
};

bool qp_can_evaluate(const qp_node *node)
{
    const struct method *method = &methods[node->op];
    return method->formula || method->movement || method->other;
}

bool qp_evaluate(qp_ctx *ctx, qp_tensor tensor, const qp_value *inputs, qp_value *result)
{
    const struct method *method = &methods[tensor.node->op];
    qp_evaluation e = { .ctx = ctx, .node = tensor.node, .port = tensor.port, .inputs = inputs };
    bool done = method->other                           ? method->other(&e)
                : method->movement                      ? move(&e, method->movement)
                : qp_has_trait(tensor.node, QP_REDUCES) ? reduce(&e, method->formula)
                                                        : elementwise(&e, method->formula);
    *result = e.result;
    return done;
}
