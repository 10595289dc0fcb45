/* Rounds activations and weights to a grid. A part of simd_loops.h. */

KERNEL void round_values(const float *values, size_t count, float step, qp_interval bounds,
                         float unit, float *out)
{
    for (size_t i = 0; i < count; i += LANES)
        store(out + i, nearest(clamp(load(values + i, count - i) / step, bounds)) * unit,
              count - i);
}

KERNEL void quantize(const float *values, size_t count, float step, qp_interval bounds, float *out)
{
    for (size_t i = 0; i < count; i += LANES) {
        vector x = clamp(load(values + i, count - i) / step, bounds), even = nearest(x);
        integers is_tie = (x - even == 0.5F) | (even - x == 0.5F);
        vector away = x + choose(x < 0, repeat(-0.5F), repeat(0.5F));
        store(out + i, choose(x <= INFINITY, choose(is_tie, away, even), repeat(0)), count - i);
    }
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
