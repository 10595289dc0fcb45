/* Vectors of AVX-512. See common.h. */
#include <immintrin.h>

#include "lib/kernels/simd.h"

enum { LANES = 16, PANEL_VECTORS = 4 };
typedef float vector __attribute__((vector_size(64)));
typedef int32_t integers __attribute__((vector_size(64)));

#define greater _mm512_max_ps
#define lesser _mm512_min_ps
#define fused _mm512_fmadd_ps
#define square_root _mm512_sqrt_ps

KERNEL inline vector load_part(const void *from, size_t count)
{
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

KERNEL inline void store_part(float *to, vector value, size_t count)
{
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
}

/* The instruction multiplies every other lane. */
KERNEL inline integers high_product(integers a, integers b)
{
    const __m512i x = (__m512i)a, y = (__m512i)b, half = _mm512_set1_epi64(1 << 30);
    __m512i even = _mm512_mul_epi32(x, y) + half;
    __m512i odd = _mm512_mul_epi32(_mm512_srli_epi64(x, 32), _mm512_srli_epi64(y, 32)) + half;
    return (integers)_mm512_mask_blend_epi32(0xaaaa, _mm512_srli_epi64(even, 31),
                                             _mm512_slli_epi64(odd, 1));
}

#include "lib/kernels/vectors/common.h"
