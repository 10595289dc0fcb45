/* Vectors of AVX2. See common.h. */
#include <immintrin.h>

#include "lib/kernels/simd.h"

enum { LANES = 8, PANEL_VECTORS = 2 };
typedef float vector __attribute__((vector_size(32)));
typedef int32_t integers __attribute__((vector_size(32)));

#define greater _mm256_max_ps
#define lesser _mm256_min_ps
#define fused _mm256_fmadd_ps
#define square_root _mm256_sqrt_ps

KERNEL inline __m256i first_lanes(size_t count)
{
    return (__m256i)((integers){ 0, 1, 2, 3, 4, 5, 6, 7 } < (int32_t)count);
}

KERNEL inline vector load_part(const void *from, size_t count)
{
    return _mm256_maskload_ps(from, first_lanes(count));
}

KERNEL inline void store_part(float *to, vector value, size_t count)
{
    _mm256_maskstore_ps(to, first_lanes(count), value);
}

/* The instruction multiplies every other lane. */
KERNEL inline integers high_product(integers a, integers b)
{
    const __m256i x = (__m256i)a, y = (__m256i)b, half = _mm256_set1_epi64x(1 << 30);
    __m256i even = _mm256_mul_epi32(x, y) + half;
    __m256i odd = _mm256_mul_epi32(_mm256_srli_epi64(x, 32), _mm256_srli_epi64(y, 32)) + half;
    return (integers)_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_slli_epi64(odd, 1),
                                        0xaa);
}

#include "lib/kernels/vectors/common.h"
