/* The loops of simd.h, included once for each width of vector.
 *
 * The including file defines SIMD_NAME, KERNEL (the attributes of a function), LANES,
 * PANEL_VECTORS, the types `vector` and `integers`, and these functions: greater(a, b) and
 * lesser(a, b), which give b if either is NaN; and load_part and store_part, for fewer than LANES
 * values. */

#define INLINE KERNEL inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

enum { TILE_ROWS = 6, TILE_PIXELS = 4 };

INLINE vector repeat(float value)
{
    return value - (vector){ 0 };
}

/* These two take the number of values that are left, which may be more than a vector holds. */
INLINE vector load(const float *from, size_t left)
{
    vector loaded;
    if (left < LANES)
        return load_part(from, left);
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

INLINE void store(float *to, vector value, size_t left)
{
    if (left < LANES)
        store_part(to, value, left);
    else
        memcpy(to, &value, sizeof value);
}

INLINE vector clamp(vector value, qp_interval bounds)
{
    return lesser(repeat(bounds.high), greater(repeat(bounds.low), value));
}

/* For magnitudes below 2^22: the sum has no bits left for a fraction. */
INLINE vector nearest(vector value)
{
    return (value + 0x1.8p23F) - 0x1.8p23F;
}

/* Matrix products */

/* `rows` and `vectors` are constants where this is inlined, so that the sums stay in registers. */
INLINE void multiply_tile(const qp_product *p, size_t first, size_t rows, size_t vectors)
{
    vector sums[TILE_ROWS][PANEL_VECTORS];
    const float *left = p->left + first * p->left_stride, *right = p->right;
    const size_t stride = p->left_stride, columns = p->columns;
    UNROLLED
    for (size_t v = 0; v < vectors; v++) {
        vector bias = p->bias ? load(p->bias + v * LANES, columns - v * LANES) : repeat(0);
        UNROLLED
        for (size_t r = 0; r < rows; r++)
            sums[r][v] = bias;
    }
    for (const float *end = left + p->depth; left < end; left++, right += vectors * LANES) {
        UNROLLED
        for (size_t r = 0; r < rows; r++) {
            vector factor = repeat(left[r * stride]);
            UNROLLED
            for (size_t v = 0; v < vectors; v++)
                sums[r][v] += factor * load(right + v * LANES, LANES);
        }
    }
    const qp_interval bounds = p->clamp;
    const size_t out_stride = p->out_stride;
    float *out = p->out + first * out_stride;
    UNROLLED
    for (size_t r = 0; r < rows; r++) {
        UNROLLED
        for (size_t v = 0; v < vectors; v++)
            store(out + r * out_stride + v * LANES, clamp(sums[r][v], bounds),
                  v + 1 < vectors ? LANES : columns - v * LANES);
    }
}

INLINE void multiply_rows(const qp_product *p, size_t vectors)
{
    size_t row = 0;
    for (; row + TILE_ROWS <= p->rows; row += TILE_ROWS)
        multiply_tile(p, row, TILE_ROWS, vectors);
    for (; row + 2 <= p->rows; row += 2)
        multiply_tile(p, row, 2, vectors);
    if (row < p->rows)
        multiply_tile(p, row, 1, vectors);
}

KERNEL void multiply_panel(const qp_product *p)
{
    size_t vectors = (p->columns + LANES - 1) / LANES;
    if (vectors == PANEL_VECTORS)
        multiply_rows(p, PANEL_VECTORS);
    else if (vectors == 1)
        multiply_rows(p, 1);
    else if (vectors == PANEL_VECTORS - 1)
        multiply_rows(p, PANEL_VECTORS - 1);
    else
        multiply_rows(p, PANEL_VECTORS / 2);
}

/* Depthwise convolution */

INLINE void depthwise_tile(const qp_taps *t, size_t first, size_t pixels, size_t channel,
                           size_t left)
{
    vector sums[TILE_PIXELS], bias = t->bias ? load(t->bias + channel, left) : repeat(0);
    const size_t step = t->input_step, offset = first * step + channel;
    UNROLLED
    for (size_t p = 0; p < pixels; p++)
        sums[p] = bias;
    for (size_t tap = 0; tap < t->count; tap++) {
        vector weight = load(t->weights[tap] + channel, left);
        const float *input = t->inputs[tap] + offset;
        UNROLLED
        for (size_t p = 0; p < pixels; p++)
            sums[p] += weight * load(input + p * step, left);
    }
    UNROLLED
    for (size_t p = 0; p < pixels; p++)
        store(t->out + (first + p) * t->channels + channel, clamp(sums[p], t->clamp), left);
}

INLINE void depthwise_pixels(const qp_taps *t, size_t first, size_t pixels)
{
    size_t channel = 0;
    for (; channel + LANES <= t->channels; channel += LANES)
        depthwise_tile(t, first, pixels, channel, LANES);
    if (channel < t->channels)
        depthwise_tile(t, first, pixels, channel, t->channels - channel);
}

KERNEL void depthwise(const qp_taps *taps)
{
    const qp_taps t = *taps;
    size_t pixel = 0;
    for (; pixel + TILE_PIXELS <= t.pixels; pixel += TILE_PIXELS)
        depthwise_pixels(&t, pixel, TILE_PIXELS);
    for (; pixel < t.pixels; pixel++)
        depthwise_pixels(&t, pixel, 1);
}

/* Elementwise ops */

/* e^x = 2^n * e^r with |r| <= ln(2) / 2, and e^r by its series. ln(2) comes in two parts, of which
 * the first has so few bits that its product with n is exact. */
INLINE vector exponential(vector x)
{
    x = clamp(x, (qp_interval){ -87, 87 });
    vector n = nearest(x * 1.44269504F);
    vector r = (x - n * 0.693359375F) + n * 2.12194440e-4F, series = repeat(1.0F / 5040);
    static const float terms[] = { 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1 };
    UNROLLED
    for (size_t i = 0; i < QP_LENGTH(terms); i++)
        series = series * r + terms[i];
    integers biased = (integers)(n + (0x1.8p23F + 127)) & 0xff;
    return series * (vector)(biased << 23);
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
            vector a = s.steps[0] ? load(s.in[0] + i, s.count - i) : repeat(*s.in[0]);             \
            vector b = s.steps[1] ? load(s.in[1] + i, s.count - i) : repeat(*s.in[1]);             \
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

/* Statistics */

KERNEL qp_interval extremes(const float *values, size_t count)
{
    vector low = repeat(INFINITY), high = repeat(-INFINITY);
    integers ordered = low > high;
    size_t i = 0;
    for (; i + (size_t)2 * LANES <= count; i += (size_t)2 * LANES) {
        vector a = load(values + i, LANES), b = load(values + i + LANES, LANES);
        low = lesser(low, lesser(a, b));
        high = greater(high, greater(a, b));
        ordered &= (a <= INFINITY) & (b <= INFINITY);
    }
    qp_interval found = QP_EMPTY_INTERVAL;
    bool has_nan = false;
    for (size_t lane = 0; i > 0 && lane < LANES; lane++) {
        found = qp_interval_union(found, (qp_interval){ low[lane], high[lane] });
        has_nan |= !ordered[lane];
    }
    for (; i < count; i++) {
        found = qp_interval_union(found, (qp_interval){ values[i], values[i] });
        has_nan |= isnan(values[i]) != 0;
    }
    /* Adding zero drops the sign of a zero, which depends on the order of the comparisons. */
    return has_nan ? (qp_interval){ NAN, NAN } : (qp_interval){ found.low + 0, found.high + 0 };
}

KERNEL void add_channel_sums(const float *values, size_t rows, size_t channels,
                             const qp_channel_sums *s)
{
    enum { BLOCK_ROWS = 16 };
    for (size_t first = 0; first < rows; first += BLOCK_ROWS) {
        size_t end = first + BLOCK_ROWS < rows ? first + BLOCK_ROWS : rows;
        for (size_t c = 0; c < channels; c += LANES) {
            size_t left = channels - c;
            vector low = load(s->low + c, left), high = load(s->high + c, left);
            vector sum = repeat(0), squares = sum, nonzero = sum;
            for (size_t row = first; row < end; row++) {
                vector x = load(values + row * channels + c, left);
                low = lesser(low, x);
                high = greater(high, x);
                sum += x;
                squares += x * x;
                nonzero += (vector)((x != 0) & (integers)repeat(1));
            }
            store(s->low + c, low, left);
            store(s->high + c, high, left);
            store(s->sum + c, load(s->sum + c, left) + sum, left);
            store(s->squares + c, load(s->squares + c, left) + squares, left);
            store(s->nonzero + c, load(s->nonzero + c, left) + nonzero, left);
        }
    }
}

/* Quantized values */

KERNEL void round_values(const float *values, size_t count, float step, qp_interval bounds,
                         float unit, float *out)
{
    for (size_t i = 0; i < count; i += LANES)
        store(out + i, nearest(clamp(load(values + i, count - i) / step, bounds)) * unit,
              count - i);
}

/* The compiler makes vector code of these plain loops. */
INLINE void rescale_row(const qp_rescaling *r, float *restrict sums, const int64_t *carry)
{
    const int32_t low = (int32_t)r->clamp.low, high = (int32_t)r->clamp.high;
    for (size_t c = 0; c < r->columns; c++) {
        uint32_t sum = (uint32_t)(int32_t)sums[c] + (uint32_t)r->bias[c];
        int32_t code = qp_rescale((int32_t)(sum + (carry ? (uint32_t)carry[c] : 0)),
                                  (qp_multiplier){ r->mantissas[c], r->exponents[c] });
        code = code < low ? low : code;
        sums[c] = (float)(code > high ? high : code);
    }
}

KERNEL void rescale(const qp_rescaling *rescaling)
{
    const qp_rescaling r = *rescaling;
    for (size_t row = 0; row < r.rows; row++)
        if (r.carry)
            rescale_row(&r, r.sums + row * r.columns, r.carry + row * r.columns);
        else
            rescale_row(&r, r.sums + row * r.columns, NULL);
}

KERNEL void add_scaled(const qp_scaled_sum *sum)
{
    const qp_scaled_sum s = *sum;
    const int32_t low = (int32_t)s.clamp.low, high = (int32_t)s.clamp.high;
    for (size_t i = 0; i < s.count; i++) {
        int32_t code = qp_rescale(qp_rescale((int32_t)s.a[i] * s.a_factor, s.a_multiplier) +
                                      qp_rescale((int32_t)s.b[i] * s.b_factor, s.b_multiplier),
                                  s.out_multiplier);
        code = code < low ? low : code;
        s.out[i] = (float)(code > high ? high : code);
    }
}

const qp_simd SIMD_NAME = {
    .lanes = LANES,
    .panel_width = (size_t)PANEL_VECTORS * LANES,
    .multiply_panel = multiply_panel,
    .depthwise = depthwise,
    .span = { [QP_SPAN_COPY] = span_copy,
              [QP_SPAN_ADD] = span_add,
              [QP_SPAN_SUBTRACT] = span_subtract,
              [QP_SPAN_MULTIPLY] = span_multiply,
              [QP_SPAN_DIVIDE] = span_divide,
              [QP_SPAN_MAXIMUM] = span_maximum,
              [QP_SPAN_MINIMUM] = span_minimum,
              [QP_SPAN_LEAKY] = span_leaky,
              [QP_SPAN_LOGISTIC] = span_logistic,
              [QP_SPAN_HARD_SWISH] = span_hard_swish },
    .extremes = extremes,
    .add_channel_sums = add_channel_sums,
    .round = round_values,
    .rescale = rescale,
    .add_scaled = add_scaled,
};
