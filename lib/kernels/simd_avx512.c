/* The kernels for x86 processors with AVX-512. */
#include "lib/kernels/simd.h"

#ifdef __x86_64__

#define SIMD_NAME qp_simd_avx512
#define KERNEL static __attribute__((target("avx512f,avx512dq,avx512bw")))
#include "lib/kernels/vectors/avx512.h"

#include "lib/kernels/simd_loops.h"

#endif
