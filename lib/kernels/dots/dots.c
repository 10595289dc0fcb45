#include "lib/kernels/dots/dots.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

size_t qp_dots_list(const qp_tiles *found[QP_MOST_DOTS])
{
    size_t count = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512vnni"))
        found[count++] = &qp_dots_avx512_vnni;
#if __GNUC__ >= 11 || __clang_major__ >= 19 /* older ones do not know the name */
    if (__builtin_cpu_supports("avxvnni"))
        found[count++] = &qp_dots_avx_vnni;
#endif
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        found[count++] = &qp_dots_avx2;
#elif defined(__aarch64__) && defined(__linux__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
        found[count++] = &qp_dots_neon;
#endif
    found[count++] = &qp_dots_portable;
    return count;
}

const qp_tiles *qp_dots_choose(const qp_simd *simd)
{
    const qp_tiles *found[QP_MOST_DOTS];
    size_t count = qp_dots_list(found), i = 0;
    while (i + 1 < count && found[i]->lanes > simd->lanes)
        i++;
    return found[i];
}
