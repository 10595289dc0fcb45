#include "lib/lower/rules/missing_kernels.h"

#include "lib/ir/compose/constants.h"
#include "lib/ir/compose/indexing/scatters.h"
#include "lib/lower/rules/pieces.h"

enum { HIGHEST_POWER = 64 };

static qp_ir_value *is_negative(qp_ir *ir, qp_ir_value *x)
{
    return qp_ir_with_number(ir, QP_IR_LESS, x, 0);
}

static qp_ir_value *cast_by_comparison(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *x = op->in[0];
    return qp_ir_with_number(
        ir, QP_IR_NOT_EQUAL,
        qp_ir_is_real(x) ? x : qp_ir_cast(ir, x, qp_dtype_size(x->dtype) < 4 ? QP_INT32 : x->dtype),
        0);
}

static qp_ir_value *clamp_by_product(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *one = qp_ir_scalar(ir, QP_FLOAT32, 1);
    return qp_ir_add(ir,
                     &(qp_ir_draft){ QP_IR_MUL, QP_IR_IN(op->in[0], one), .clamp = &op->clamp });
}

static qp_ir_value *sign_by_selection(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *x = op->in[0], *zero = qp_ir_scalar(ir, QP_FLOAT32, 0);
    qp_ir_value *y = qp_ir_select(ir, is_negative(ir, x), qp_ir_scalar(ir, QP_FLOAT32, -1), zero);
    return qp_ir_select(ir, qp_ir_binary(ir, QP_IR_LESS, zero, x), qp_ir_scalar(ir, QP_FLOAT32, 1),
                        y);
}

/* exp(c * log(x)), where x is not negative or c is zero. */
static qp_ir_value *power_by_logarithm(qp_ir *ir, qp_ir_value *x, qp_ir_value *exponents)
{
    const double least_base = 1e-30;
    x = qp_ir_unary(ir, QP_IR_LOG, qp_ir_with_number(ir, QP_IR_MAXIMUM, x, least_base));
    return qp_ir_unary(ir, QP_IR_EXP, qp_ir_binary(ir, QP_IR_MUL, x, exponents));
}

/* How many of the constant's elements leave a rest when they are divided by `divisor`. */
static size_t count_rests(const qp_ir_value *constant, double divisor)
{
    size_t count = 0;
    for (size_t i = 0; i < constant->count; i++)
        count += fmod(qp_ir_get(constant, constant->data, i), divisor) != 0;
    return count;
}

/* Squares and multiplies, for the whole parts of the exponents. NULL if all those are zero. */
static qp_ir_value *whole_power(qp_ir *ir, qp_ir_value *x, qp_ir_value *exponents)
{
    qp_ir_value *y = NULL, *one = qp_ir_scalar(ir, x->dtype, 1);
    for (int bit = HIGHEST_POWER; bit; bit /= 2) {
        qp_ir_value *digits = qp_ir_with_number(ir, QP_IR_FLOOR_DIV, exponents, bit);
        size_t ones = count_rests(digits, 2);
        y = y ? qp_ir_binary(ir, QP_IR_MUL, y, y) : NULL;
        if (!ones)
            continue;
        qp_ir_value *is_one = qp_ir_with_number(
            ir, QP_IR_NOT_EQUAL, qp_ir_with_number(ir, QP_IR_FLOOR_MOD, digits, 2), 0);
        qp_ir_value *factor = ones == digits->count ? x : qp_ir_select(ir, is_one, x, one);
        y = y ? qp_ir_binary(ir, QP_IR_MUL, y, factor) : factor;
    }
    return y;
}

/* Only for constant exponents. With a single one, real numbers mostly get a table instead, which
 * rounds once. */
static qp_ir_value *power_by_products(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *x = op->in[0], *exponents = op->in[1];
    if (!exponents->data)
        return NULL;
    size_t fractions = count_rests(exponents, 1);
    bool keeps_shape = qp_shapes_equal(&x->shape, &op->out->shape);
    double single;
    if (keeps_shape && qp_ir_is_scalar(exponents, &single)) {
        if (fabs(single) == 0.5)
            return qp_ir_unary(ir, single < 0 ? QP_IR_RSQRT : QP_IR_SQRT, x);
        if (fractions || (qp_ir_is_real(x) && !op->out->is_exact))
            return NULL;
    }
    if (fractions == exponents->count)
        return power_by_logarithm(ir, x, exponents);
    for (size_t i = 0; i < exponents->count; i++) {
        double exponent = qp_ir_get(exponents, exponents->data, i);
        if (!(exponent >= 0 && exponent <= HIGHEST_POWER))
            return NULL;
    }
    qp_ir_value *y = whole_power(ir, qp_ir_broadcast(ir, x, &op->out->shape), exponents);
    if (!fractions)
        return y;
    qp_ir_value *rest =
        power_by_logarithm(ir, x, qp_ir_with_number(ir, QP_IR_FLOOR_MOD, exponents, 1));
    return y ? qp_ir_binary(ir, QP_IR_MUL, y, rest) : rest;
}

/* b + c * (a - b), which is exact even where the difference wraps around. */
static qp_ir_value *select_by_arithmetic(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *c = op->in[0], *a = op->in[1], *b = op->in[2];
    if (op->out->dtype == QP_BOOL) {
        qp_ir_value *otherwise = qp_ir_binary(ir, QP_IR_AND, qp_ir_unary(ir, QP_IR_NOT, c), b);
        return qp_ir_binary(ir, QP_IR_OR, qp_ir_binary(ir, QP_IR_AND, c, a), otherwise);
    }
    const qp_ir_op *sum = qp_ir_made_by(a, QP_IR_ADD);
    qp_ir_value *difference =
        sum && sum->in[0] == b ? sum->in[1] : qp_ir_binary(ir, QP_IR_SUB, a, b);
    return qp_ir_binary(ir, QP_IR_ADD, b,
                        qp_ir_binary(ir, QP_IR_MUL, qp_ir_cast(ir, c, b->dtype), difference));
}

/* DIV cuts towards zero, which is one too high where its remainder and the divisor differ in sign.
 */
static qp_ir_value *floor_by_division(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *a = op->in[0], *b = op->in[1], *quotient = qp_ir_binary(ir, QP_IR_DIV, a, b);
    qp_ir_value *rest = qp_ir_binary(ir, QP_IR_SUB, a, qp_ir_binary(ir, QP_IR_MUL, quotient, b));
    qp_ir_value *sign =
        qp_ir_with_number(ir, QP_IR_MINIMUM, qp_ir_with_number(ir, QP_IR_MAXIMUM, b, -1), 1);
    qp_ir_value *excess =
        qp_ir_cast(ir, is_negative(ir, qp_ir_binary(ir, QP_IR_MUL, rest, sign)), a->dtype);
    return op->code == QP_IR_FLOOR_DIV
               ? qp_ir_binary(ir, QP_IR_SUB, quotient, excess)
               : qp_ir_binary(ir, QP_IR_ADD, rest, qp_ir_binary(ir, QP_IR_MUL, excess, b));
}

static qp_ir_value *reduce_by_halves(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *y = qp_reduce_by_halves(ir, op);
    double terms = (double)op->in[0]->count / (double)op->out->count;
    return op->code == QP_IR_MEAN ? qp_ir_with_number(ir, QP_IR_DIV, y, terms) : y;
}

static qp_ir_value *largest_of_run(qp_ir *ir, const qp_ir_op *reduction, qp_ir_value *x)
{
    (void)reduction;
    return qp_pool_across(ir, QP_IR_MAX_POOL, x, false);
}

static qp_ir_value *maximum_by_pools(qp_ir *ir, qp_ir_op *op)
{
    if (!qp_ir_is_real(op->out))
        return reduce_by_halves(ir, op);
    return qp_reduces_pixels(op) ? qp_pool_across(ir, QP_IR_MAX_POOL, op->in[0], true)
                                 : qp_reduce_by_runs(ir, op, largest_of_run);
}

/* The least of the positions that hold the extreme. */
static qp_ir_value *position_by_reductions(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_value *x = op->in[0];
    int axis = op->params.axis;
    qp_shape along = { x->shape.rank - axis, { x->shape.dims[axis], 1, 1, 1, 1, 1, 1, 1 } };
    double size = (double)x->shape.dims[axis];
    qp_ir_value *positions = qp_ir_reshape(ir, qp_ir_sequence(ir, QP_INT32, 0, 1, size), &along);
    qp_ir_value *extreme = qp_ir_reduce(
        ir, op->code == QP_IR_ARG_MAX ? QP_IR_REDUCE_MAX : QP_IR_REDUCE_MIN, x, 1U << axis);
    qp_ir_value *found = qp_ir_select(ir, qp_ir_binary(ir, QP_IR_EQUAL, x, extreme), positions,
                                      qp_ir_scalar(ir, QP_INT32, size));
    found = qp_ir_reduce(ir, QP_IR_REDUCE_MIN, found, 1U << axis);
    return qp_ir_cast(ir, qp_ir_reshape(ir, found, &op->out->shape), op->out->dtype);
}

static qp_ir_value *move_as(qp_ir *ir, const qp_ir_op *op, qp_ir_value *x, qp_dtype dtype)
{
    qp_ir_draft draft = qp_ir_draft_of(op);
    draft.in = (qp_ir_value *[]){ qp_ir_cast(ir, x, dtype), op->in[op->in_count - 1] };
    draft.dtype = dtype;
    return qp_ir_cast(ir, qp_ir_add(ir, &draft), QP_INT32);
}

static double magnitude_of(const qp_ir_value *x)
{
    double largest = x->data || x->dtype == QP_BOOL ? 1 : INFINITY;
    for (size_t i = 0; x->data && i < x->count; i++)
        largest = fmax(largest, fabs(qp_ir_get(x, x->data, i)));
    return largest;
}

/* Small integers move as int8 where the kernel takes those, and others as floats. A float holds 24
 * bits, so larger ones move in two halves. */
static qp_ir_value *move_in_other_type(qp_ir *ir, qp_ir_op *op)
{
    const double half = 65536;
    qp_ir_value *x = op->in[0], *y;
    double largest = magnitude_of(x);
    if (largest <= INT8_MAX && qp_has_rule(ir->rule_data, op, QP_TAKES_SMALL_INTEGERS)) {
        y = move_as(ir, op, x, QP_INT8);
    } else if (largest <= 0x1p24) {
        y = move_as(ir, op, x, QP_FLOAT32);
    } else {
        x = qp_ir_cast(ir, x, x->dtype == QP_INT64 ? QP_INT64 : QP_INT32);
        qp_ir_value *high = qp_ir_with_number(ir, QP_IR_DIV, x, half);
        qp_ir_value *low =
            qp_ir_binary(ir, QP_IR_SUB, x, qp_ir_with_number(ir, QP_IR_MUL, high, half));
        y = qp_ir_with_number(ir, QP_IR_MUL, move_as(ir, op, high, QP_FLOAT32), half);
        y = qp_ir_binary(ir, QP_IR_ADD, y, move_as(ir, op, low, QP_FLOAT32));
    }
    return qp_ir_cast(ir, y, op->out->dtype);
}

/* NULL if the op needs none, or has none. */
static qp_ir_rule *rule_for(const qp_device *device, const qp_ir_op *op)
{
    static qp_ir_rule *const rules[QP_OPERATOR_COUNT] = {
        [QP_IR_CAST] = cast_by_comparison,
        [QP_RELU_N1_TO_1] = clamp_by_product,
        [QP_IR_SIGN] = sign_by_selection,
        [QP_IR_POW] = power_by_products,
        [QP_IR_SELECT] = select_by_arithmetic,
        [QP_IR_FLOOR_DIV] = floor_by_division,
        [QP_IR_FLOOR_MOD] = floor_by_division,
        [QP_IR_SUM] = reduce_by_halves,
        [QP_IR_MEAN] = reduce_by_halves,
        [QP_IR_REDUCE_PROD] = reduce_by_halves,
        [QP_IR_REDUCE_MAX] = maximum_by_pools,
        [QP_IR_REDUCE_MIN] = reduce_by_halves,
        [QP_IR_REDUCE_ANY] = reduce_by_halves,
        [QP_IR_ARG_MAX] = position_by_reductions,
        [QP_IR_ARG_MIN] = position_by_reductions,
        [QP_IR_TRANSPOSE] = move_in_other_type,
        [QP_IR_MIRROR_PAD] = move_in_other_type,
        [QP_IR_GATHER] = move_in_other_type,
        [QP_IR_GATHER_ND] = move_in_other_type,
        [QP_IR_SEGMENT_SUM] = qp_ir_segments_by_masks,
        [QP_IR_SEGMENT_PROD] = qp_ir_segments_by_masks,
        [QP_IR_SEGMENT_MAX] = qp_ir_segments_by_masks,
        [QP_IR_SEGMENT_MIN] = qp_ir_segments_by_masks,
    };
    const qp_kernel *kernel = qp_kernel_of(device, op);
    const qp_ir_value *x = qp_main_operand(op);
    bool is_missing;
    if (op->code == QP_IR_CAST)
        is_missing = kernel->rules & QP_GIVES_NO_TRUTH_VALUES && op->out->dtype == QP_BOOL;
    else if (qp_ir_is_real(x))
        is_missing =
            !kernel->types || (op->code == QP_IR_REDUCE_MAX && kernel->rules & QP_BETTER_AS_POOL);
    else /* Where int32 has a kernel, that stands in. */
        is_missing = !qp_takes_type(device, op) && !(kernel->types & QP_KERNEL_INT32);
    return is_missing ? rules[qp_operator_index(op)] : NULL;
}

static qp_ir_value *compose_missing_kernel(qp_ir *ir, qp_ir_op *op)
{
    qp_ir_rule *rule = rule_for(ir->rule_data, op);
    return rule ? rule(ir, op) : NULL;
}

void qp_compose_missing_kernels(qp_ir *ir)
{
    enum { DEEPEST = 2 }; /* a rule may build on ops that others replace */
    for (int depth = 0; depth < DEEPEST; depth++)
        if (QP_ANY(op, ir->ops, rule_for(ir->rule_data, *op)))
            qp_ir_rewrite(ir, compose_missing_kernel);
}
