/* Products of codes for x86 processors with AVX-512 VNNI. */
#include "lib/kernels/dots/dots.h"

#ifdef __x86_64__

#define KERNEL static __attribute__((target("avx512f,avx512vnni")))
#include "lib/kernels/vectors/avx512.h"

INLINE vector add_products(vector sums, vector left, vector right)
{
    /* With the intrinsic, gcc 12 copies each sum from register to register. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    return sums;
}

#include "lib/kernels/dots/loops.h"

const qp_tiles qp_dots_avx512_vnni = DOTS(int8_t, 0);

#endif
