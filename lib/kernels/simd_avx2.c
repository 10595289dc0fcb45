/* The kernels for x86 processors with AVX2 and FMA. */
#include "lib/kernels/simd.h"

#ifdef __x86_64__

#define SIMD_NAME qp_simd_avx2
#define KERNEL static __attribute__((target("avx2,fma")))
#include "lib/kernels/vectors/avx2.h"

#include "lib/kernels/simd_loops.h"

#endif
