/* The kernels for any processor, and the choice between the sets. */
#include "lib/kernels/simd.h"

#define SIMD_NAME qp_simd_portable
#define KERNEL static
#include "lib/kernels/vectors/basic.h"

#include "lib/kernels/simd_loops.h"

const qp_simd *qp_simd_choose(const qp_ctx *ctx)
{
#ifdef __x86_64__
    if (ctx->most_lanes >= qp_simd_avx512.lanes && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw"))
        return &qp_simd_avx512;
    if (ctx->most_lanes >= qp_simd_avx2.lanes && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("fma"))
        return &qp_simd_avx2;
#endif
    (void)ctx;
    return &qp_simd_portable;
}

uint64_t qp_flush_denormals(void)
{
    uint64_t state = 0;
#if defined(__x86_64__)
    enum { FLUSH_RESULTS = 0x8000, FLUSH_OPERANDS = 0x40 };
    state = __builtin_ia32_stmxcsr();
    qp_restore_denormals(state | FLUSH_RESULTS | FLUSH_OPERANDS);
#elif defined(__aarch64__)
    enum { FLUSH = 1 << 24 };
    __asm__ volatile("mrs %0, fpcr" : "=r"(state));
    qp_restore_denormals(state | FLUSH);
#endif
    return state;
}

void qp_restore_denormals(uint64_t state)
{
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr((unsigned)state);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(state));
#endif
    (void)state;
}
