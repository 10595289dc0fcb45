/* The vectors that every processor of an architecture has: NEON on arm64, and else 16 bytes in
 * whatever the compiler makes of them. See common.h. */
#include "lib/kernels/simd.h"

typedef float vector __attribute__((vector_size(16)));
typedef int32_t integers __attribute__((vector_size(16)));

static inline vector greater(vector a, vector b)
{
    integers mask = a > b;
    return (vector)((mask & (integers)a) | (~mask & (integers)b));
}

static inline vector lesser(vector a, vector b)
{
    integers mask = a < b;
    return (vector)((mask & (integers)a) | (~mask & (integers)b));
}

static inline vector load_part(const void *from, size_t count)
{
    vector loaded = { 0 };
    memcpy(&loaded, from, count * sizeof(float));
    return loaded;
}

static inline void store_part(float *to, vector value, size_t count)
{
    memcpy(to, &value, count * sizeof(float));
}

#ifdef __aarch64__

#include <arm_neon.h>

enum { LANES = 4, PANEL_VECTORS = 4 };

#define fused(a, b, c) vfmaq_f32(c, a, b)
#define square_root vsqrtq_f32
/* It would saturate if both were -2^31, but a mantissa is not negative. */
#define high_product vqrdmulhq_s32

#else

enum { LANES = 4, PANEL_VECTORS = 2 };

/* The sum is rounded to odd: its last bit is set if it is inexact. It then rounds to a float as the
 * exact sum does. */
static __attribute__((noinline, unused)) vector fused_by_lanes(vector a, vector b, vector c)
{
    for (size_t lane = 0; lane < LANES; lane++) {
        double product = (double)a[lane] * b[lane], sum = product + c[lane], part = sum - product;
        double error = (product - (sum - part)) + (c[lane] - part);
        uint64_t bits;
        memcpy(&bits, &sum, sizeof bits);
        if (fabs(error) > 0)
            bits = (bits - ((error < 0) != (sum < 0))) | 1;
        memcpy(&sum, &bits, sizeof sum);
        c[lane] = (float)sum;
    }
    return c;
}

#ifdef __SSE2__

#include <emmintrin.h>

static inline __m128d sum_of_first_two(vector a, vector b, vector c)
{
    return _mm_cvtps_pd(a) * _mm_cvtps_pd(b) + _mm_cvtps_pd(c);
}

/* A double holds the product exactly. Rounding the sum to a double first can mislead only where
 * that lies halfway between two floats, or among the denormal ones. */
static inline __attribute__((always_inline)) vector fused(vector a, vector b, vector c)
{
    __m128d low = sum_of_first_two(a, b, c);
    __m128d high = sum_of_first_two(_mm_movehl_ps(a, a), _mm_movehl_ps(b, b), _mm_movehl_ps(c, c));
    vector rounded = _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
    integers dropped = (integers)_mm_shuffle_ps((vector)low, (vector)high, 0x88) & 0x1fffffff;
    /* The sum wraps around for all magnitudes but zero, so that one comparison finds the least. */
    integers rank = (integers)_mm_add_epi32((__m128i)((integers)rounded & INT32_MAX),
                                            _mm_set1_epi32(INT32_MAX));
    integers doubts = (dropped == 1 << 28) | (rank < INT32_MIN + (1 << 23));
    return __builtin_expect(_mm_movemask_ps((vector)doubts), 0) ? fused_by_lanes(a, b, c) : rounded;
}

#else
#define fused fused_by_lanes
#endif

static inline vector square_root(vector a)
{
    for (size_t lane = 0; lane < LANES; lane++)
        a[lane] = sqrtf(a[lane]);
    return a;
}

static inline integers high_product(integers a, integers b)
{
    for (size_t lane = 0; lane < LANES; lane++)
        a[lane] = qp_high_product(a[lane], b[lane]);
    return a;
}

#endif

#include "lib/kernels/vectors/common.h"
