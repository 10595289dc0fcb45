/* The loops of simd.h, included once for each width of vector.
 *
 * The including file defines SIMD_NAME, KERNEL (the attributes of a function), LANES,
 * PANEL_VECTORS, the types `vector` and `integers`, and these functions: greater(a, b) and
 * lesser(a, b), which give b if either is NaN; load_part and store_part, for fewer than LANES
 * values; and high_product, as qp_high_product. */

#define INLINE KERNEL inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

enum { TILE_ROWS = 6, TILE_PIXELS = 4 };

INLINE vector repeat(float value)
{
    return value - (vector){ 0 };
}

/* These two take the number of values that are left, which may be more than a vector holds. */
INLINE vector load(const void *from, size_t left)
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

/* Without their signs, floats are in the order of their bits. */
INLINE vector higher_peak(vector peak, vector value)
{
    integers magnitude = (integers)value & INT32_MAX, is_higher = magnitude > (integers)peak;
    return (vector)((is_higher & magnitude) | (~is_higher & (integers)peak));
}

KERNEL void raise_peaks(const char *weights, size_t count, float *peaks, size_t stride)
{
    vector highest = { 0 };
    for (size_t i = 0; i < count; i += LANES) {
        vector x = load(weights + i * sizeof(float), count - i);
        if (stride)
            store(peaks + i, higher_peak(load(peaks + i, count - i), x), count - i);
        else
            highest = higher_peak(highest, x);
    }
    for (size_t lane = 0; !stride && lane < LANES; lane++)
        *peaks = higher_peak(load(peaks, 1), (vector){ highest[lane] })[0];
}

INLINE void round_lanes(const qp_weight_span *s, size_t i, size_t count, qp_squares *squares)
{
    typedef int16_t shorts __attribute__((vector_size(2 * LANES)));
    typedef int8_t bytes __attribute__((vector_size(LANES)));
    vector x = load(s->weights + i * sizeof(float), count);
    vector step = s->stride ? load(s->steps + i, count) : repeat(*s->steps);
    if (count < LANES) /* so that the spare lanes add zeros */
        step += (vector)((step == 0) & (integers)repeat(1));
    vector code = nearest(clamp(x / step, s->codes)), rounded = code * step;
    vector size = x * s->unit, error = (x - rounded) * s->unit;
    float *signal = squares->signal + i % QP_PARTIAL_SUMS,
          *noise = squares->noise + i % QP_PARTIAL_SUMS;
    store(signal, load(signal, LANES) + size * size, LANES);
    store(noise, load(noise, LANES) + error * error, LANES);
    shorts wide = __builtin_convertvector(__builtin_convertvector(code, integers), shorts);
    if (s->out_size == 1)
        memcpy(s->out + i, (bytes[]){ __builtin_convertvector(wide, bytes) }, count);
    else if (s->out_size == 2)
        memcpy(s->out + 2 * i, (shorts[]){ wide }, 2 * count);
    else if (s->out_size == 4)
        memcpy(s->out + 4 * i, (vector[]){ rounded }, 4 * count);
}

KERNEL void round_weights(const qp_weight_span *span, qp_squares *squares)
{
    const qp_weight_span s = *span;
    size_t i = 0;
    for (; i + LANES <= s.count; i += LANES)
        round_lanes(&s, i, LANES, squares);
    if (i < s.count)
        round_lanes(&s, i, s.count - i, squares);
}

/* These wrap around, as the runtime's sums do. */
typedef uint32_t naturals __attribute__((vector_size(sizeof(vector))));

INLINE integers load_integers(const int32_t *from, size_t left)
{
    return (integers)load(from, left);
}

INLINE integers load_codes(const float *from, size_t left)
{
    return __builtin_convertvector(load(from, left), integers);
}

INLINE void store_codes(float *to, integers codes, qp_interval bounds, size_t left)
{
    store(to, clamp(__builtin_convertvector(codes, vector), bounds), left);
}

typedef struct multipliers {
    integers mantissas, left, right, masks;
} multipliers;

INLINE multipliers multipliers_of(integers mantissas, integers exponents)
{
    integers left = exponents & (exponents > 0), right = left - exponents;
    return (multipliers){ mantissas, left, right,
                          (integers)((((naturals){ 0 } + 1) << (naturals)right) - 1) };
}

INLINE multipliers repeat_multiplier(qp_multiplier m)
{
    return multipliers_of((integers){ 0 } + m.mantissa, (integers){ 0 } + m.exponent);
}

/* As qp_rescale, where that rounds twice. A true comparison is -1. */
INLINE integers rescaled(naturals values, const multipliers *by, qp_rounding rounding)
{
    integers high = high_product((integers)(values << (naturals)by->left), by->mantissas);
    integers away = (high < 0) & -(int32_t)(rounding == QP_ROUNDS_TWICE);
    return (high >> by->right) - ((high & by->masks) > (by->masks >> 1) - away);
}

KERNEL void rescale(const qp_rescaling *rescaling)
{
    enum { BLOCK_ROWS = 32 };
    const qp_rescaling r = *rescaling;
    for (size_t first = 0; first < r.rows; first += BLOCK_ROWS) {
        size_t end = first + BLOCK_ROWS < r.rows ? first + BLOCK_ROWS : r.rows;
        for (size_t c = 0; c < r.columns; c += LANES) {
            size_t left = r.columns - c;
            naturals bias = (naturals)load_integers(r.bias + c, left);
            multipliers by = multipliers_of(load_integers(r.mantissas + c, left),
                                            load_integers(r.exponents + c, left));
            vector factors = load(r.factors + c, left);
            for (size_t i = first * r.columns + c; i < end * r.columns; i += r.columns) {
                naturals sums = (naturals)load_codes(r.sums + i, left) + bias;
                if (r.carry) {
                    uint32_t carried[LANES] = { 0 };
                    for (size_t lane = 0; lane < LANES && lane < left; lane++)
                        carried[lane] = (uint32_t)r.carry[i + lane];
                    sums += (naturals)load_integers((const int32_t *)carried, LANES);
                }
                vector product = __builtin_convertvector((integers)sums, vector) * factors;
                if (r.rounding == QP_ROUNDS_ONCE)
                    store(r.sums + i, nearest(clamp(product, r.clamp)), left);
                else
                    store_codes(r.sums + i, rescaled(sums, &by, r.rounding), r.clamp, left);
            }
        }
    }
}

KERNEL void add_scaled(const qp_scaled_sum *sum)
{
    /* The terms are shifted so far left that the way of rounding makes no difference. */
    const qp_rounding rounding = QP_ROUNDS_TWICE;
    const qp_scaled_sum s = *sum;
    const multipliers a = repeat_multiplier(s.a_multiplier), b = repeat_multiplier(s.b_multiplier);
    const multipliers out = repeat_multiplier(s.out_multiplier);
    for (size_t i = 0; i < s.count; i += LANES) {
        size_t left = s.count - i;
        naturals total =
            (naturals)rescaled((naturals)load_codes(s.a + i, left) * (uint32_t)s.a_factor, &a,
                               rounding) +
            (naturals)rescaled((naturals)load_codes(s.b + i, left) * (uint32_t)s.b_factor, &b,
                               rounding);
        store_codes(s.out + i, rescaled(total, &out, rounding), s.clamp, left);
    }
}

/* The bin of a zero is one of those past the last, so that counting has no branch. */
KERNEL void count_values(const float *values, size_t count, qp_interval range, size_t bins,
                         uint32_t *counts)
{
    const float density = (float)((double)bins / ((double)range.high - range.low));
    const qp_interval places = { 0, (float)(bins - 1) };
    integers spare = { 0 };
    for (size_t lane = 0; lane < LANES; lane++)
        spare[lane] = (int32_t)(bins + lane);
    for (size_t i = 0; i < count; i += LANES) {
        vector x = load(values + i, count - i),
               place = greater((x - range.low) * density, repeat(0));
        integers is_zero = x == 0, own = __builtin_convertvector(clamp(place, places), integers);
        integers chosen = (is_zero & spare) | (~is_zero & own);
        int32_t found[LANES];
        memcpy(found, &chosen, sizeof found);
        for (size_t lane = 0; lane < LANES; lane++)
            counts[found[lane]]++;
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
    .raise_peaks = raise_peaks,
    .round_weights = round_weights,
    .rescale = rescale,
    .add_scaled = add_scaled,
    .count_values = count_values,
};
