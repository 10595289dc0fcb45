/* What a layer multiplies by its weights, in the float model and in the file, for some of its
 * pixels. The methods that fit one layer work on these. */
#ifndef QP_TUNE_MEASURE_PATCHES_H
#define QP_TUNE_MEASURE_PATCHES_H

#include "lib/execute/lockstep.h"
#include "lib/ir/families/layers.h"

enum { QP_MOST_COVARIED = 1152 };

/* In each half of the samples: the float model's mean, and the file's. */
typedef struct qp_patch_means {
    float wanted[2], found[2];
} qp_patch_means;

/* The rows are those of the weights, for one group after another. The columns are pixels. */
typedef struct qp_patches {
    const qp_ir *ir;
    qp_ir_layer layer;
    size_t count, runs;    /* of the pixels, and of the samples that they are from */
    qp_patch_means *means; /* by row */
    float *found, *missed; /* the file's, and the float model's less that; each less its mean */
    float *packed;         /* room for a product's right operand */
} qp_patches;

/* Both models have run up to their layer. With `means_only`, there are no matrices. */
qp_patches qp_gather_patches(const qp_lockstep *floats, const qp_ir_op *layer,
                             const qp_lockstep *file, const qp_ir_op *quantized, bool means_only);
void qp_patches_release(const qp_patches *patches);

/* For up to QP_MOST_COVARIED rows from `first`: the products of the file's rows with themselves, or
 * with what they miss of the float ones, as `size` by `size` floats. */
void qp_patch_covariance(const qp_patches *patches, size_t first, size_t size, bool with_missed,
                         float *covariance);

#endif
