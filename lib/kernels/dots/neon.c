/* Products of codes for arm64 processors with the dot product extension. */
#include "lib/kernels/dots/dots.h"

#ifdef __aarch64__

#define KERNEL static
#include "lib/kernels/vectors/basic.h"

INLINE vector add_products(vector sums, vector left, vector right)
{
    __asm__(".arch_extension dotprod\nsdot %0.4s, %2.16b, %1.16b"
            : "+w"(sums)
            : "w"(left), "w"(right));
    return sums;
}

#include "lib/kernels/dots/loops.h"

const qp_tiles qp_dots_neon = DOTS(int8_t, INT8_MIN);

#endif
