/* Products of codes for arm64 processors with the dot product extension. */
#include "lib/kernels/dots/dots.h"

#ifdef __aarch64__

#if defined(__ARM_FEATURE_DOTPROD)
#define KERNEL static
#elif defined(__clang__)
#define KERNEL static __attribute__((target("dotprod")))
#else
#define KERNEL static __attribute__((target("arch=armv8.2-a+dotprod")))
#endif
#include "lib/kernels/vectors/basic.h"

INLINE vector add_products(vector sums, vector left, vector right)
{
    __asm__("sdot %0.4s, %2.16b, %1.16b" : "+w"(sums) : "w"(left), "w"(right));
    return sums;
}

#include "lib/kernels/dots/loops.h"

const qp_tiles qp_dots_neon = DOTS(int8_t, INT8_MIN);

#endif
