/* A sample of a layer's input, in the float model and in the quantized one. The methods that fit
 * one layer work on this.
 *
 * A patch is what one pixel of the result is computed from: a column of the im2col matrix, with an
 * element for each row of the weights. For a dense layer, it is one input vector. */
#ifndef QP_MEASURE_STATISTICS_PATCHES_H
#define QP_MEASURE_STATISTICS_PATCHES_H

#include "lib/execute/lockstep.h"
#include "lib/ir/families/layers.h"

enum { QP_MOST_COVARIANCE_ROWS = 1152 };

/* The mean of one row in each model. Both are given for the even runs and for the odd ones, so that
 * a method can tell a real shift from chance. */
typedef struct qp_patch_means {
    float in_float[2], quantized[2];
} qp_patch_means;

/* A patch has the weights' rows for one group after another, as real numbers and not as codes. */
typedef struct qp_patches {
    const qp_ir *ir;
    qp_ir_layer layer;
    size_t pixels;         /* the patches */
    size_t runs;           /* that they were taken from */
    qp_patch_means *means; /* by row */

    /* Covariances, times `pixels`. A group's rows are taken in blocks of `block_rows`, of which the
     * last may be smaller, and each row has a column for each row of its block. */
    size_t block_rows;
    float *inputs; /* of the quantized model's patches */
    float
        *errors; /* of those with the float model's patches less those; NULL with several blocks */
} qp_patches;

/* Both models have run up to their layer. With `means_only`, `inputs` and `errors` are NULL. */
qp_patches qp_gather_patches(const qp_lockstep *floats, const qp_ir_op *layer,
                             const qp_lockstep *codes, const qp_ir_op *quantized, bool means_only);
void qp_patches_release(const qp_patches *patches);

/* The block of `inputs` or of `errors` that starts at a group's row `first`. */
static inline const float *qp_patch_covariance(const qp_patches *p, const float *matrix,
                                               size_t group, size_t first)
{
    return matrix + (group * p->layer.depth + first) * p->block_rows;
}

#endif
