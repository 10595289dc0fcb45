/* The kernels for any processor, and the choice between the sets. */
#include "lib/kernels/simd.h"

#define SIMD_NAME qp_simd_portable
#define KERNEL static
enum { LANES = 4, PANEL_VECTORS = 2 };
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

static inline integers high_product(integers a, integers b)
{
    for (size_t lane = 0; lane < LANES; lane++)
        a[lane] = qp_high_product(a[lane], b[lane]);
    return a;
}

#include "lib/kernels/simd_loops.h"

const qp_simd *qp_simd_choose(const qp_ctx *ctx)
{
#ifdef __x86_64__
    if (ctx->most_lanes >= qp_simd_avx512.lanes && __builtin_cpu_supports("avx512dq"))
        return &qp_simd_avx512;
    if (ctx->most_lanes >= qp_simd_avx2.lanes && __builtin_cpu_supports("avx2"))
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
