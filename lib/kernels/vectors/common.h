/* What the loops need of a vector, on top of what each header in this folder defines.
 *
 * A source file defines KERNEL, the attributes of a function, and includes one of those headers.
 * It gives LANES, PANEL_VECTORS, the types `vector` and `integers`, and these functions:
 * greater(a, b) and lesser(a, b), which give b if either is NaN; fused(a, b, c), which is a * b + c
 * rounded once; square_root; load_part and store_part, for fewer than LANES values; and
 * high_product, as qp_high_product. */

#define INLINE KERNEL inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

/* These wrap around, as the runtime's sums do. */
typedef uint32_t naturals __attribute__((vector_size(sizeof(vector))));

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

/* `mask` is the result of a comparison. */
INLINE vector choose(integers mask, vector if_true, vector if_false)
{
    return (vector)((mask & (integers)if_true) | (~mask & (integers)if_false));
}

INLINE integers lane_numbers(void)
{
    static const int32_t numbers[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
    return (integers)load(numbers, LANES);
}
