/* Products of codes for x86 processors with AVX-VNNI. */
#include "lib/kernels/dots/dots.h"

#ifdef __x86_64__

#define KERNEL static __attribute__((target("avx2,fma")))
#include "lib/kernels/vectors/avx2.h"

INLINE vector add_products(vector sums, vector left, vector right)
{
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(left), "x"(right));
    return sums;
}

#include "lib/kernels/dots/loops.h"

const qp_tiles qp_dots_avx_vnni = DOTS(int8_t, 0);

#endif
