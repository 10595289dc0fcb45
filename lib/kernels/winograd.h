/* Convolves with a 3 x 3 filter by Winograd's F(2 x 2, 3 x 3): 16 products for each tile of four
 * pixels, in place of 36. Its transforms only add and halve, so it is about as precise as the plain
 * sum, and a pixel still depends on its own patch alone. */
#ifndef QP_KERNELS_WINOGRAD_H
#define QP_KERNELS_WINOGRAD_H

#include "lib/kernels/simd.h"

/* Of one image, with a stride and a dilation of 1. */
typedef struct qp_winograd {
    size_t height, width, out_height, out_width;
    size_t top, left; /* padding */
    size_t inputs, outputs;
} qp_winograd;

/* False where the transforms, or reading the larger weights, would cost more than it saves. */
bool qp_winograd_pays(const qp_winograd *w);

size_t qp_winograd_packed_size(const qp_simd *simd, const qp_winograd *w); /* in floats */
size_t qp_winograd_scratch_size(const qp_winograd *w);                     /* in bytes */

/* `weights` are [3, 3, inputs, outputs]. */
void qp_winograd_pack(const qp_simd *simd, const qp_winograd *w, const float *weights,
                      float *packed);

typedef struct qp_winograd_operands {
    const float *image, *packed;
    const float *bias; /* may be NULL */
    float *out;
    void *scratch;
    qp_interval clamp;
} qp_winograd_operands;

/* It returns early if the job must stop. */
void qp_winograd_run(const qp_simd *simd, const qp_ctx *ctx, const qp_winograd *w,
                     const qp_winograd_operands *o);

#endif
