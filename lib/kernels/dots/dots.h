/* Matrix products of 8-bit codes, with the dot product instructions of each kind of processor.
 * They are exact, so the choice changes no result. */
#ifndef QP_KERNELS_DOTS_DOTS_H
#define QP_KERNELS_DOTS_DOTS_H

#include "lib/kernels/simd.h"

extern const qp_tiles qp_dots_portable, qp_dots_avx2, qp_dots_avx_vnni, qp_dots_avx512_vnni,
    qp_dots_neon;

enum { QP_MOST_DOTS = 4 };

/* Lists those that this processor runs, the fastest first. Returns how many there are. */
size_t qp_dots_list(const qp_tiles *found[QP_MOST_DOTS]);

/* The fastest of them that is no wider than `simd`. */
const qp_tiles *qp_dots_choose(const qp_simd *simd);

#endif
