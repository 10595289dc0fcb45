#include "lib/simplify/symbolic.h"

#include "lib/ir/families/elementwise.h"

#include <float.h>

enum { TERMS = 4 };

/* The constant term comes first. A NaN stands for a function that has no such form. */
typedef struct polynomial {
    double c[TERMS];
} polynomial;

typedef enum curve { NO_CURVE, ERF, TANH, EXP } curve;

/* p + q * g(r) */
typedef struct form {
    polynomial p, q, r;
    curve g;
} form;

#define NUMBER(value) ((form){ .p.c = { value } })
#define UNKNOWN NUMBER(NAN)

static int degree(polynomial a)
{
    int last = TERMS - 1;
    while (last >= 0 && a.c[last] == 0)
        last--;
    return last;
}

/* The constant terms must be equal: a clip at 0.9999999 is there to stay clear of 1. */
static bool is_close(polynomial a, polynomial b, double tolerance)
{
    for (int i = 1; i < TERMS; i++)
        if (!(fabs(a.c[i] - b.c[i]) <= tolerance * fmin(fabs(a.c[i]), fabs(b.c[i]))))
            return false;
    return a.c[0] == b.c[0];
}

static polynomial times(polynomial a, polynomial b)
{
    polynomial product = { { degree(a) + degree(b) < TERMS ? 0 : NAN } };
    for (int i = 0; i <= degree(a); i++)
        for (int j = 0; j <= degree(b) && i + j < TERMS; j++)
            product.c[i + j] += a.c[i] * b.c[j];
    return product;
}

static form multiply(form a, form b)
{
    if (b.g)
        return a.g ? UNKNOWN : (form){ times(a.p, b.p), times(a.p, b.q), b.r, b.g };
    return (form){ times(a.p, b.p), times(a.q, b.p), a.r, a.g };
}

static form scale(double factor, form a)
{
    return multiply(NUMBER(factor), a);
}

static form add(form a, form b)
{
    form sum = a.g ? a : b;
    for (int i = 0; i < TERMS; i++)
        sum.p.c[i] = a.p.c[i] + b.p.c[i];
    return a.g && b.g ? UNKNOWN : sum;
}

static form subtract(form a, form b)
{
    return add(a, scale(-1, b));
}

/* erf and tanh are odd, so their argument is made to rise. */
static form apply(curve g, form a)
{
    double sign = g != EXP && a.p.c[1] < 0 ? -1 : 1;
    return a.g ? UNKNOWN : (form){ .q.c = { sign }, .r = scale(sign, a).p, .g = g };
}

/* (1 + g(a)) / 2 */
static form gate(curve g, form a)
{
    return add(NUMBER(0.5), scale(0.5, apply(g, a)));
}

/* The divisor is a number c, or c * (1 + exp(r)), whose inverse is a sigmoid. */
static form divide(form a, form b)
{
    if (degree(b.p) != 0 || (b.g && (b.g != EXP || !is_close(b.p, b.q, 0))))
        return UNKNOWN;
    a = scale(1 / b.p.c[0], a);
    return b.g ? multiply(a, gate(TANH, scale(-0.5, (form){ .p = b.r }))) : a;
}

static form power(form a, form b)
{
    bool is_number = !b.g && degree(b.p) == 0;
    return is_number && b.p.c[0] == 2   ? multiply(a, a)
           : is_number && b.p.c[0] == 3 ? multiply(a, multiply(a, a))
                                        : UNKNOWN;
}

/* The sign that a straight line keeps inside a piece, or NaN. `slack` lets its root lie a rounding
 * error within the piece. */
static double sign_of(form a, qp_interval piece, double slack)
{
    double offset = a.p.c[0], slope = a.p.c[1];
    if (a.g || degree(a.p) > 1 || isnan(offset))
        return NAN;
    if (slope == 0)
        return (offset > 0) - (offset < 0);
    double root = -offset / slope;
    return root <= piece.low + slack * fabsf(piece.low) || root == -INFINITY ? copysign(1, slope)
           : root >= piece.high - slack * fabsf(piece.high) || root == INFINITY
               ? -copysign(1, slope)
               : NAN;
}

/* `below` where `test` is negative, and `above` where it is positive. They meet at its root. */
static form join(qp_interval piece, form test, form below, form above)
{
    double sign = sign_of(test, piece, FLT_EPSILON);
    return isnan(sign) ? UNKNOWN : sign < 0 ? below : above;
}

static form clamp(qp_interval piece, form a, qp_interval bounds)
{
    form low = NUMBER(bounds.low), high = NUMBER(bounds.high);
    a = isinf(bounds.low) ? a : join(piece, subtract(a, low), low, a);
    return isinf(bounds.high) ? a : join(piece, subtract(a, high), a, high);
}

/* x != x and x < infinity ask whether x is a number at all, which algebra cannot tell. */
static form compare(qp_interval piece, form difference, qp_ir_formula *holds)
{
    double sign = sign_of(difference, piece, 0);
    return fabs(sign) == 1 && isfinite(difference.p.c[0]) ? NUMBER(holds(sign, 0, 0)) : UNKNOWN;
}

typedef struct operation {
    form a, b, c;
    qp_interval piece;
    qp_ir_formula *formula;
} operation;

#define RULE(name, expression)                                                                     \
    static form name(const operation *o)                                                           \
    {                                                                                              \
        return expression;                                                                         \
    }

RULE(of_add, add(o->a, o->b))
RULE(of_sub, subtract(o->a, o->b))
RULE(of_mul, multiply(o->a, o->b))
RULE(of_div, divide(o->a, o->b))
RULE(of_pow, power(o->a, o->b))
RULE(of_copy, o->a)
RULE(of_maximum, join(o->piece, subtract(o->a, o->b), o->b, o->a))
RULE(of_minimum, join(o->piece, subtract(o->a, o->b), o->a, o->b))
RULE(of_abs, join(o->piece, o->a, scale(-1, o->a), o->a))
RULE(of_leaky, join(o->piece, o->a, multiply(o->a, o->b), o->a))
RULE(of_comparison, compare(o->piece, subtract(o->a, o->b), o->formula))
RULE(of_select, o->a.p.c[0] == 1 ? o->b : o->a.p.c[0] == 0 ? o->c : UNKNOWN)
RULE(of_exp, apply(EXP, o->a))
RULE(of_erf, apply(ERF, o->a))
RULE(of_erfc, subtract(NUMBER(1), apply(ERF, o->a)))
RULE(of_tanh, apply(TANH, o->a))
RULE(of_logistic, gate(TANH, scale(0.5, o->a)))
RULE(of_hard_swish,
     multiply(scale(1.0 / 6, o->a), clamp(o->piece, add(o->a, NUMBER(3)), (qp_interval){ 0, 6 })))
RULE(of_gelu, multiply(o->a, gate(ERF, scale(M_SQRT1_2, o->a))))
RULE(of_gelu_by_tanh,
     multiply(o->a, gate(TANH, scale(M_2_SQRTPI *M_SQRT1_2,
                                     add(o->a, scale(0.044715, power(o->a, NUMBER(3))))))))

static form (*const rules[QP_IR_COUNT])(const operation *) = {
    [QP_IR_ADD] = of_add,
    [QP_IR_SUB] = of_sub,
    [QP_IR_MUL] = of_mul,
    [QP_IR_DIV] = of_div,
    [QP_IR_POW] = of_pow,
    [QP_IR_CLAMP] = of_copy,
    [QP_IR_CAST] = of_copy,
    [QP_IR_MAXIMUM] = of_maximum,
    [QP_IR_MINIMUM] = of_minimum,
    [QP_IR_ABS] = of_abs,
    [QP_IR_LEAKY_RELU] = of_leaky,
    [QP_IR_PRELU] = of_leaky,
    [QP_IR_AND] = of_mul,
    [QP_IR_EQUAL] = of_comparison,
    [QP_IR_LESS] = of_comparison,
    [QP_IR_LESS_EQUAL] = of_comparison,
    [QP_IR_SELECT] = of_select,
    [QP_IR_EXP] = of_exp,
    [QP_IR_ERF] = of_erf,
    [QP_IR_ERFC] = of_erfc,
    [QP_IR_TANH] = of_tanh,
    [QP_IR_LOGISTIC] = of_logistic,
    [QP_IR_HARD_SWISH] = of_hard_swish,
    [QP_IR_GELU] = of_gelu,
    [QP_IR_GELU_BY_TANH] = of_gelu_by_tanh,
};

static form form_of(qp_function f, qp_interval piece)
{
    form results[QP_IR_MOST_STEPS + 1];
    results[0] = (form){ .p.c = { 0, 1 } };
    for (size_t i = 0; i < f.count; i++) {
        const qp_ir_step *step = &f.steps[i];
        const uint8_t *from = step->operands;
        operation o = { results[from[0]], results[from[1]], results[from[2]], piece,
                        qp_ir_table[step->code].formula };
        bool tests_for_zero = step->dtype == QP_BOOL && step->operand_count == 1;
        if (step->code && (!rules[step->code] || tests_for_zero))
            return UNKNOWN;
        results[i + 1] =
            step->code ? clamp(piece, rules[step->code](&o), step->clamp) : NUMBER(step->constant);
    }
    return results[f.count];
}

bool qp_functions_equal(const qp_simd *simd, qp_function a, qp_function b, double tolerance)
{
    static const float cuts[] = { -INFINITY, -3, -1, 0, 1, 3, 6, INFINITY };
    for (size_t i = 1; i < QP_LENGTH(cuts); i++) {
        qp_interval piece = { cuts[i - 1], cuts[i] };
        form f = form_of(a, piece), g = form_of(b, piece);
        if (f.g != g.g || !is_close(f.p, g.p, tolerance) || !is_close(f.q, g.q, tolerance) ||
            !is_close(f.r, g.r, tolerance))
            return false;
    }
    /* That leaves the cuts themselves, where a comparison may single out one value. */
    for (const float *x = cuts + 1; isfinite(*x); x++) {
        float f, g;
        qp_ir_apply_steps(simd, a.steps, a.count, x, 1, &f);
        qp_ir_apply_steps(simd, b.steps, b.count, x, 1, &g);
        if (!(fabsf(f - g) <= tolerance * fmaxf(fabsf(g), fabsf(*x))))
            return false;
    }
    return true;
}
