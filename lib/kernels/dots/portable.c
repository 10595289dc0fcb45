/* Products of codes for any processor. */
#include "lib/kernels/dots/dots.h"

#define KERNEL static
#include "lib/kernels/vectors/basic.h"

INLINE vector add_products(vector sums, vector left, vector right)
{
#if defined(__aarch64__)
    int16x8_t a = (int16x8_t)left, b = (int16x8_t)right;
    integers pairs = vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#elif defined(__SSE2__)
    integers pairs = (integers)_mm_madd_epi16((__m128i)left, (__m128i)right);
#else
    integers pairs = ((integers)left >> 16) * ((integers)right >> 16) +
                     ((integers)left & 0xffff) * ((integers)((naturals)right << 16) >> 16);
#endif
    return (vector)((naturals)sums + (naturals)pairs);
}

#include "lib/kernels/dots/loops.h"

const qp_tiles qp_dots_portable = DOTS(int16_t, 0);
