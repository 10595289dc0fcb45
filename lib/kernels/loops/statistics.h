/* Sums, extremes and histograms. A part of simd_loops.h. */

/* Value i adds to sum i % SUMS, whatever the width of a vector. */
KERNEL double sum_of(const float *values, size_t count)
{
    enum { SUMS = 16 };
    double sums[SUMS] = { 0 }, total = 0;
    size_t i = 0;
    for (; i + SUMS <= count; i += SUMS) {
        UNROLLED
        for (size_t lane = 0; lane < SUMS; lane++)
            sums[lane] += values[i + lane];
    }
    for (size_t lane = 0; i > 0 && lane < SUMS; lane += 4)
        total += (sums[lane] + sums[lane + 1]) + (sums[lane + 2] + sums[lane + 3]);
    for (; i < count; i++)
        total += values[i];
    return total;
}

/* The extremes so far, in each lane. */
typedef struct lane_bounds {
    vector low, high;
    integers are_ordered;
} lane_bounds;

INLINE lane_bounds no_bounds(void)
{
    return (lane_bounds){ repeat(INFINITY), repeat(-INFINITY), (integers){ 0 } - 1 };
}

INLINE qp_interval joined(const lane_bounds *b, size_t lanes)
{
    qp_interval found = QP_EMPTY_INTERVAL;
    bool has_nan = false;
    for (size_t lane = 0; lane < lanes; lane++) {
        found = qp_interval_union(found, (qp_interval){ b->low[lane], b->high[lane] });
        has_nan |= !b->are_ordered[lane];
    }
    /* Adding zero drops the sign of a zero, which depends on the order of the comparisons. */
    return has_nan ? (qp_interval){ NAN, NAN } : (qp_interval){ found.low + 0, found.high + 0 };
}

/* Widens the first `left` lanes. `witness` is NaN if one of the values was. */
INLINE void widen(lane_bounds *b, vector low, vector high, vector witness, size_t left)
{
    if (left < LANES) {
        integers is_real = lane_numbers() < (int32_t)left;
        low = choose(is_real, low, b->low);
        high = choose(is_real, high, b->high);
    }
    *b = (lane_bounds){ lesser(b->low, low), greater(b->high, high),
                        b->are_ordered & (witness <= INFINITY) };
}

KERNEL qp_interval extremes(const float *values, size_t count)
{
    lane_bounds found = no_bounds();
    size_t i = 0;
    for (; i + (size_t)2 * LANES <= count; i += (size_t)2 * LANES) {
        vector a = load(values + i, LANES), b = load(values + i + LANES, LANES);
        found.are_ordered &= a <= INFINITY;
        widen(&found, lesser(a, b), greater(a, b), b, LANES);
    }
    for (; i < count; i += LANES) {
        vector x = load(values + i, count - i);
        widen(&found, x, x, x, count - i);
    }
    return joined(&found, count < LANES ? count : LANES);
}

/* `left` channels from `c`, in `rows` rows. */
INLINE void add_channels(const float *values, size_t rows, size_t channels, size_t c, size_t left,
                         const qp_channel_sums *s, lane_bounds *found)
{
    vector low = repeat(INFINITY), high = -low, sum = repeat(0), squares = sum;
    integers zeros = { 0 }; /* negated */
    for (size_t row = 0; row < rows; row++) {
        vector x = load(values + row * channels + c, left);
        low = lesser(low, x);
        high = greater(high, x);
        sum += x;
        squares += x * x;
        zeros += x == 0;
    }
    widen(found, low, high, sum, left);
    store(s->low + c, lesser(load(s->low + c, left), low), left);
    store(s->high + c, greater(load(s->high + c, left), high), left);
    store(s->sum + c, load(s->sum + c, left) + sum, left);
    store(s->squares + c, load(s->squares + c, left) + squares, left);
    store(s->nonzero + c,
          load(s->nonzero + c, left) + __builtin_convertvector(zeros + (int32_t)rows, vector),
          left);
}

KERNEL qp_interval add_channel_sums(const float *values, size_t rows, size_t channels,
                                    const qp_channel_sums *sums)
{
    enum { BLOCK_ROWS = 16 };
    const qp_channel_sums s = *sums;
    lane_bounds found = no_bounds();
    for (size_t first = 0; first < rows; first += BLOCK_ROWS) {
        size_t count = rows - first < BLOCK_ROWS ? rows - first : BLOCK_ROWS, c = 0;
        for (; c + LANES <= channels; c += LANES)
            add_channels(values + first * channels, count, channels, c, LANES, &s, &found);
        if (c < channels)
            add_channels(values + first * channels, count, channels, c, channels - c, &s, &found);
    }
    return joined(&found, channels < LANES ? channels : LANES);
}

/* The bin of a zero is one of those past the last, so that counting has no branch. */
KERNEL void count_values(const float *values, size_t count, qp_interval range, size_t bins,
                         uint32_t *counts)
{
    const float density = (float)((double)bins / ((double)range.high - range.low));
    const qp_interval places = { 0, (float)(bins - 1) };
    const integers spare = lane_numbers() + (int32_t)bins;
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
