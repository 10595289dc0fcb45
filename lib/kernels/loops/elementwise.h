/* Elementwise ops, and the exponentials of a softmax. A part of simd_loops.h. */

/* The terms come from the highest power down. */
INLINE vector polynomial(vector x, const float *terms, size_t count)
{
    vector sum = repeat(terms[0]);
    UNROLLED
    for (size_t i = 1; i < count; i++)
        sum = fused(sum, x, repeat(terms[i]));
    return sum;
}

/* e^x = 2^n * e^r with |r| <= ln(2) / 2, and e^r by its series. ln(2) comes in two parts, of which
 * the first has so few bits that its product with n is exact. */
INLINE vector exponential(vector x)
{
    static const float terms[] = { 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24,
                                   1.0F / 6,    0.5F,       1,          1 };
    x = clamp(x, (qp_interval){ -87, 87 });
    vector n = nearest(x * 1.44269504F);
    vector r = fused(n, repeat(2.12194440e-4F), x - n * 0.693359375F);
    integers biased = (integers)(n + (0x1.8p23F + 127)) & 0xff;
    return polynomial(r, terms, QP_LENGTH(terms)) * (vector)(biased << 23);
}

/* The same for x <= 0, but it reaches zero. */
INLINE vector decay(vector x)
{
    return (vector)((integers)exponential(x) & ~(x < -87));
}

INLINE vector absolute(vector x)
{
    return (vector)((integers)x & INT32_MAX);
}

INLINE vector with_sign_of(vector x, vector magnitude)
{
    return (vector)((integers)magnitude | ((integers)x & INT32_MIN));
}

/* The polynomials below are minimax fits, with relative errors under 5e-8. */

/* The probability that a standard normal variable exceeds x >= 0. */
INLINE vector normal_tail(vector x)
{
    static const float terms[] = { 0.0266533941F, -0.157412167F, 0.305832139F,
                                   -0.21716347F,  0.209845426F,  0.0293668341F,
                                   0.104693793F,  0.0983779582F, 0.0998060696F };
    vector t = 4 / (4 + x);
    return decay(-0.5F * x * x) * (t * polynomial(t, terms, QP_LENGTH(terms)));
}

INLINE vector gelu(vector x)
{
    vector tail = normal_tail(absolute(x));
    return x * choose(x < 0, tail, 1 - tail);
}

INLINE vector gelu_by_tanh(vector x)
{
    vector twice = x * fused(x * x, repeat(0.0713548163F), repeat(1.59576912F));
    vector small = decay(-absolute(twice));
    return x * choose(x < 0, small, repeat(1)) / (1 + small);
}

INLINE vector error_function(vector x)
{
    static const float terms[] = { 7.85368689e-05F, -0.00080101469F, 0.00518832306F, -0.0268538099F,
                                   0.112835851F,    -0.376126258F,   1.12837917F };
    return choose(absolute(x) < 1, x * polynomial(x * x, terms, QP_LENGTH(terms)),
                  with_sign_of(x, 1 - 2 * normal_tail(absolute(x) * (float)M_SQRT2)));
}

INLINE vector hyperbolic_tangent(vector x)
{
    static const float terms[] = { -0.00565982301F, 0.0205908479F, -0.0537210273F,
                                   0.133311271F,    -0.333332605F, 1 };
    return choose(absolute(x) < 0.625F, x * polynomial(x * x, terms, QP_LENGTH(terms)),
                  with_sign_of(x, 1 - 2 / (1 + exponential(2 * absolute(x)))));
}

INLINE vector truth(integers comparison)
{
    return (vector)(comparison & (integers)repeat(1));
}

INLINE vector operand(const qp_span *s, size_t slot, size_t i)
{
    return s->steps[slot] ? load(s->in[slot] + i, s->count - i) : repeat(*s->in[slot]);
}

/* Gives NaN if `a` is, and so makes up for greater and lesser. */
INLINE vector keep_nan(vector a, vector result)
{
    return (vector)((integers)result | ~(a <= INFINITY));
}

#define SPAN(name, expression)                                                                     \
    KERNEL void name(const qp_span *span)                                                          \
    {                                                                                              \
        const qp_span s = *span;                                                                   \
        for (size_t i = 0; i < s.count; i += LANES) {                                              \
            vector a = operand(&s, 0, i), b = operand(&s, 1, i);                                   \
            (void)b;                                                                               \
            store(s.out + i, clamp(expression, s.clamp), s.count - i);                             \
        }                                                                                          \
    }

SPAN(span_copy, a)
SPAN(span_add, a + b)
SPAN(span_subtract, a - b)
SPAN(span_multiply, (a)*b)
SPAN(span_divide, a / b)
SPAN(span_maximum, keep_nan(a, greater(a, b)))
SPAN(span_minimum, keep_nan(a, lesser(a, b)))
SPAN(span_leaky, greater(repeat(0), a) + b * lesser(repeat(0), a))
SPAN(span_logistic, 1 / (1 + exponential(-a)))
SPAN(span_hard_swish, clamp(a + 3, (qp_interval){ 0, 6 }) * (1.0F / 6) * a)
SPAN(span_tanh, hyperbolic_tangent(a))
SPAN(span_erf, error_function(a))
SPAN(span_gelu, gelu(a))
SPAN(span_gelu_by_tanh, gelu_by_tanh(a))
SPAN(span_abs, absolute(a))
SPAN(span_sqrt, square_root(a))
SPAN(span_select, choose(a != 0, b, operand(&s, 2, i)))
SPAN(span_equal, truth(a == b))
SPAN(span_not_equal, truth(a != b))
SPAN(span_less, truth(a < b))
SPAN(span_less_equal, truth(a <= b))

KERNEL float exponentials(const float *in, size_t count, float *out)
{
    vector highs = repeat(-INFINITY);
    float top = -INFINITY;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        highs = greater(load(in + i, LANES), highs);
    for (size_t lane = 0; i > 0 && lane < LANES; lane++)
        top = highs[lane] > top ? highs[lane] : top;
    for (; i < count; i++)
        top = in[i] > top ? in[i] : top;
    for (i = 0; i < count; i += LANES)
        store(out + i, decay(load(in + i, count - i) - top), count - i);
    return top + 0;
}
