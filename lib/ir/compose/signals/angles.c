#include "lib/ir/compose/signals/angles.h"

#include "lib/ir/compose/formulas.h"

static qp_ir_value *times(qp_ir *ir, qp_ir_value *x, double factor)
{
    return qp_ir_with_number(ir, QP_IR_MUL, x, factor);
}

static qp_ir_value *plus(qp_ir *ir, qp_ir_value *x, double term)
{
    return qp_ir_with_number(ir, QP_IR_ADD, x, term);
}

/* sqrt(a * b) */
static qp_ir_value *root_of(qp_ir *ir, qp_ir_value *a, qp_ir_value *b)
{
    return qp_ir_unary(ir, QP_IR_SQRT, qp_ir_binary(ir, QP_IR_MUL, a, b));
}

/* sqrt(1 + x^2) */
static qp_ir_value *secant_of(qp_ir *ir, qp_ir_value *x)
{
    return qp_ir_unary(ir, QP_IR_SQRT, plus(ir, qp_ir_binary(ir, QP_IR_MUL, x, x), 1));
}

/* -1 below zero, and else 1. */
static qp_ir_value *side_of(qp_ir *ir, qp_ir_value *x)
{
    return qp_ir_select(ir, qp_ir_with_number(ir, QP_IR_LESS, x, 0), qp_ir_scalar(ir, x->dtype, -1),
                        qp_ir_scalar(ir, x->dtype, 1));
}

/* 2 * atan(x / (1 + sqrt(1 - x^2))), which has no pole. */
static qp_ir_value *arcsine(qp_ir *ir, qp_ir_value *x)
{
    qp_ir_value *rising = plus(ir, x, 1);
    qp_ir_value *cosine = root_of(ir, rising, qp_ir_with_number_first(ir, QP_IR_SUB, 1, x));
    qp_ir_value *tangent = qp_ir_binary(ir, QP_IR_DIV, x, plus(ir, cosine, 1));
    return times(ir, qp_ir_unary(ir, QP_IR_ATAN, tangent), 2);
}

static qp_ir_value *arccosine(qp_ir *ir, qp_ir_value *x)
{
    return qp_ir_with_number_first(ir, QP_IR_SUB, M_PI_2, arcsine(ir, x));
}

static qp_ir_value *join_exponentials(qp_ir *ir, qp_ir_code code, qp_ir_value *x)
{
    qp_ir_value *rising = qp_ir_unary(ir, QP_IR_EXP, x);
    return times(ir, qp_ir_binary(ir, code, rising, qp_ir_unary(ir, QP_IR_EXP, times(ir, x, -1))),
                 0.5);
}

static qp_ir_value *hyperbolic_sine(qp_ir *ir, qp_ir_value *x)
{
    return join_exponentials(ir, QP_IR_SUB, x);
}

static qp_ir_value *hyperbolic_cosine(qp_ir *ir, qp_ir_value *x)
{
    return join_exponentials(ir, QP_IR_ADD, x);
}

/* It works on |x|, since the sum would cancel below zero. */
static qp_ir_value *area_sine(qp_ir *ir, qp_ir_value *x)
{
    qp_ir_value *size = qp_ir_unary(ir, QP_IR_ABS, x);
    size = qp_ir_unary(ir, QP_IR_LOG, qp_ir_binary(ir, QP_IR_ADD, size, secant_of(ir, x)));
    return qp_ir_binary(ir, QP_IR_MUL, size, side_of(ir, x));
}

static qp_ir_value *area_cosine(qp_ir *ir, qp_ir_value *x)
{
    qp_ir_value *below = plus(ir, x, -1), *root = root_of(ir, below, plus(ir, x, 1));
    return qp_ir_unary(ir, QP_IR_LOG, qp_ir_binary(ir, QP_IR_ADD, x, root));
}

static qp_ir_value *area_tangent(qp_ir *ir, qp_ir_value *x)
{
    qp_ir_value *rising = plus(ir, x, 1);
    qp_ir_value *ratio =
        qp_ir_binary(ir, QP_IR_DIV, rising, qp_ir_with_number_first(ir, QP_IR_SUB, 1, x));
    return times(ir, qp_ir_unary(ir, QP_IR_LOG, ratio), 0.5);
}

qp_ir_value *qp_ir_angle_function(qp_ir *ir, qp_angle_function function, qp_ir_value *x)
{
    static qp_ir_value *(*const formulas[])(qp_ir *, qp_ir_value *) = {
        [QP_ASIN] = arcsine,           [QP_ACOS] = arccosine,  [QP_SINH] = hyperbolic_sine,
        [QP_COSH] = hyperbolic_cosine, [QP_ASINH] = area_sine, [QP_ACOSH] = area_cosine,
        [QP_ATANH] = area_tangent,
    };
    qp_ir_require(ir, qp_ir_is_real(x), "its operand is not real numbers");
    return formulas[function](ir, x);
}

static qp_ir_value *log_of_size(qp_ir *ir, qp_ir_value *x, double least)
{
    qp_ir_require(ir, qp_ir_is_real(x), "its operands are not real numbers");
    x = qp_ir_with_number(ir, QP_IR_MAXIMUM, qp_ir_unary(ir, QP_IR_ABS, x), least);
    return qp_ir_unary(ir, QP_IR_LOG, x);
}

/* The quotient y / x has no range that codes could cover, but its logarithm d has. The angle from
 * the y axis is then pi / 4 - atan(tanh(d / 2)). At the origin, x counts as the larger. */
qp_ir_value *qp_ir_atan2(qp_ir *ir, qp_ir_value *y, qp_ir_value *x)
{
    qp_ir_value *rise = log_of_size(ir, y, 0x1p-64);
    qp_ir_value *d = qp_ir_binary(ir, QP_IR_SUB, rise, log_of_size(ir, x, 0x1p-40));
    qp_ir_value *angle =
        qp_ir_unary(ir, QP_IR_ATAN, qp_ir_unary(ir, QP_IR_TANH, times(ir, d, 0.5)));
    angle = plus(ir, angle, -M_PI_4);
    angle = plus(ir, qp_ir_binary(ir, QP_IR_MUL, angle, side_of(ir, x)), M_PI_2);
    return qp_ir_binary(ir, QP_IR_MUL, angle, side_of(ir, y));
}

/* The angle is halved three times, to under pi / 16, where five terms of Taylor's series suffice.
 */
qp_ir_value *qp_ir_atan_by_series(qp_ir *ir, qp_ir_value *x)
{
    enum { HALVINGS = 3, LAST_POWER = 9 };
    const double steepest = 1e9, factor = 1 << HALVINGS;
    x = qp_ir_with_number(ir, QP_IR_MINIMUM, x, steepest);
    x = qp_ir_with_number(ir, QP_IR_MAXIMUM, x, -steepest);
    for (int i = 0; i < HALVINGS; i++)
        x = qp_ir_binary(ir, QP_IR_DIV, x, plus(ir, secant_of(ir, x), 1));
    qp_ir_value *square = qp_ir_binary(ir, QP_IR_MUL, x, x);
    qp_ir_value *sum = qp_ir_scalar(ir, QP_FLOAT32, factor / LAST_POWER);
    for (int power = LAST_POWER - 2; power > 0; power -= 2)
        sum = qp_ir_with_number_first(ir, QP_IR_SUB, factor / power,
                                      qp_ir_binary(ir, QP_IR_MUL, square, sum));
    return qp_ir_binary(ir, QP_IR_MUL, x, sum);
}
