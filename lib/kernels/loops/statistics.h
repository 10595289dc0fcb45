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
