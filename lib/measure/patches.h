/* A sample of a layer's input, in the float model and in the quantized one. The methods that fit
 * one layer work on this.
 *
 * A patch is what one pixel of the result is computed from: a column of the im2col matrix, with an
 * element for each row of the weights. For a dense layer, it is one input vector. */
#ifndef QP_MEASURE_PATCHES_H
#define QP_MEASURE_PATCHES_H

#include "lib/execute/lockstep.h"
#include "lib/ir/families/layers.h"

enum { QP_MOST_COVARIANCE_ROWS = 1152 };

/* The mean of one row in each model. Both are given for the even runs and for the odd ones, so that
 * a method can tell a real shift from chance. */
typedef struct qp_patch_means {
    float in_float[2], quantized[2];
} qp_patch_means;

/* The matrices have a column for each patch, and the weights' rows for one group after another.
 * They hold real numbers, not codes, and each row has had its mean taken out. */
typedef struct qp_patches {
    const qp_ir *ir;
    qp_ir_layer layer;
    size_t pixels;         /* the columns */
    size_t runs;           /* that they were taken from */
    qp_patch_means *means; /* by row */
    float *inputs;         /* the patches of the quantized model */
    float *errors;         /* the float model's patches, less those */
    float *packed;         /* scratch memory of qp_patch_covariance */
} qp_patches;

/* Both models have run up to their layer. With `means_only`, `inputs` and `errors` are NULL. */
qp_patches qp_gather_patches(const qp_lockstep *floats, const qp_ir_op *layer,
                             const qp_lockstep *codes, const qp_ir_op *quantized, bool means_only);
void qp_patches_release(const qp_patches *patches);

/* Writes inputs * other^T, which is `pixels` times their covariance, as `size` by `size` floats.
 * `other` is the patches' `inputs` or their `errors`. Of both, it takes up to
 * QP_MOST_COVARIANCE_ROWS rows from `first`. */
void qp_patch_covariance(const qp_patches *patches, const float *other, size_t first, size_t size,
                         float *covariance);

#endif
