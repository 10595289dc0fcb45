/* The kernels for x86 processors with AVX-512. */
#include "lib/kernels/simd.h"

#ifdef __x86_64__

#include <immintrin.h>

#define SIMD_NAME qp_simd_avx512
#define KERNEL static __attribute__((target("avx512f,avx512dq")))
enum { LANES = 16, PANEL_VECTORS = 4 };
typedef float vector __attribute__((vector_size(64)));
typedef int32_t integers __attribute__((vector_size(64)));

#define greater _mm512_max_ps
#define lesser _mm512_min_ps

KERNEL inline vector load_part(const float *from, size_t count)
{
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

KERNEL inline void store_part(float *to, vector value, size_t count)
{
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
}

#include "lib/kernels/simd_loops.h"

#endif
