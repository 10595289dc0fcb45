/* Products of codes for x86 processors with AVX2, whose products of bytes would saturate. */
#include "lib/kernels/dots/dots.h"

#ifdef __x86_64__

#define KERNEL static __attribute__((target("avx2,fma")))
#include "lib/kernels/vectors/avx2.h"

INLINE vector add_products(vector sums, vector left, vector right)
{
    return (vector)((naturals)sums + (naturals)_mm256_madd_epi16((__m256i)left, (__m256i)right));
}

#include "lib/kernels/dots/loops.h"

const qp_tiles qp_dots_avx2 = DOTS(int16_t, 0);

#endif
