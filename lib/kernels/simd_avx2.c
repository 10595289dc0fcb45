/* The kernels for x86 processors with AVX2. */
#include "lib/kernels/simd.h"

#ifdef __x86_64__

#include <immintrin.h>

#define SIMD_NAME qp_simd_avx2
#define KERNEL static __attribute__((target("avx2")))
enum { LANES = 8, PANEL_VECTORS = 2 };
typedef float vector __attribute__((vector_size(32)));
typedef int32_t integers __attribute__((vector_size(32)));

#define greater _mm256_max_ps
#define lesser _mm256_min_ps

KERNEL inline __m256i first_lanes(size_t count)
{
    return (__m256i)((integers){ 0, 1, 2, 3, 4, 5, 6, 7 } < (int32_t)count);
}

KERNEL inline vector load_part(const float *from, size_t count)
{
    return _mm256_maskload_ps(from, first_lanes(count));
}

KERNEL inline void store_part(float *to, vector value, size_t count)
{
    _mm256_maskstore_ps(to, first_lanes(count), value);
}

#include "lib/kernels/simd_loops.h"

#endif
