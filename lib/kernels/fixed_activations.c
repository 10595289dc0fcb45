/* Both come from exp(-|x|), and from a quotient by Newton's method. */
#include "lib/kernels/fixed_activations.h"

#include <math.h>

enum { FRACTION_BITS = 15, ONE = INT16_MAX, ONE_WITH_TWO_BITS = 1 << 13 };

/* The result has the integer bits of both operands together. */
static int32_t times(int32_t a, int32_t b)
{
    return (a * b + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS;
}

static int32_t constant(double x, int integer_bits)
{
    return (int32_t)lround(x * (1 << (FRACTION_BITS - integer_bits)));
}

/* From -1/4 up to 0, by the Taylor series around -1/8. */
static int32_t exp_near_zero(int32_t a)
{
    const int32_t centre = 28918, third = 10923; /* exp(-1/8) and 1/3 */
    int32_t x = a + (1 << (FRACTION_BITS - 3)), square = times(x, x);
    int32_t higher = times(qp_shift_down(times(square, square), 2) + times(square, x), third);
    return qp_saturate_int16(centre + times(centre, x + qp_shift_down(higher + square, 1)));
}

/* `factors` are exp(-1/4), exp(-1/2) and so on, one for each bit of the whole quarters in `a`. */
enum { FACTORS = 7 };

static int32_t exp_of_negative(int32_t a, int integer_bits, const int32_t factors[FACTORS])
{
    int quarter_bit = FRACTION_BITS - integer_bits - 2;
    int32_t quarter = 1 << quarter_bit, rest = (a & (quarter - 1)) - quarter;
    int32_t result = exp_near_zero(rest * (1 << integer_bits)),
            quarters = (rest - a) >> quarter_bit;
    for (int bit = 0; bit < FACTORS; bit++)
        result = quarters >> bit & 1 ? times(result, factors[bit]) : result;
    return quarters >> FACTORS ? 0 : result;
}

/* 2 / (1 + a), with two integer bits. */
static int32_t two_over_one_plus(int32_t a)
{
    const int32_t offset = 23130, slope = -15420; /* 48/17 and -32/17 */
    int32_t half = (a + ONE + 1) / 2, x = offset + times(half, slope);
    for (int step = 0; step < 3; step++)
        x += 4 * times(x, ONE_WITH_TWO_BITS - times(half, x));
    return x;
}

static void list_factors(int32_t factors[FACTORS])
{
    for (int bit = 0; bit < FACTORS; bit++)
        factors[bit] = constant(exp(-0.25 * (1 << bit)), 0);
}

void qp_tabulate_logistic(int integer_bits, int16_t table[QP_INT16_CODES])
{
    int32_t factors[FACTORS];
    int16_t *middle = table - INT16_MIN;
    list_factors(factors);
    *middle = 1 << (FRACTION_BITS - 1);
    for (int32_t a = INT16_MIN; a < 0; a++) {
        int32_t y = qp_saturate_int16(INT64_C(2) *
                                      two_over_one_plus(exp_of_negative(a, integer_bits, factors)));
        middle[a] = (int16_t)(ONE - y);
        if (a > INT16_MIN)
            middle[-a] = (int16_t)y;
    }
}

void qp_tabulate_tanh(int integer_bits, int16_t table[QP_INT16_CODES])
{
    int32_t factors[FACTORS];
    int16_t *middle = table - INT16_MIN;
    list_factors(factors);
    *middle = 0;
    for (int32_t a = INT16_MIN; a < 0; a++) {
        int32_t quotient = two_over_one_plus(exp_of_negative(a, integer_bits + 1, factors));
        int32_t y = qp_saturate_int16(INT64_C(4) * (quotient - ONE_WITH_TWO_BITS));
        middle[a] = (int16_t)-y;
        if (a > INT16_MIN)
            middle[-a] = (int16_t)y;
    }
}
