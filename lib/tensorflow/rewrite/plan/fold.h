/* A batch norm, described so that fused and unfused ones look the same: as steps that each add to
 * or multiply their input by one number a channel. A layer's bias is one more such step. */
#ifndef QP_TENSORFLOW_REWRITE_PLAN_FOLD_H
#define QP_TENSORFLOW_REWRITE_PLAN_FOLD_H

#include "lib/tensorflow/graph/node.h"

/* One number for each channel, or one for all. */
typedef struct qp_channels {
    qp_tensor tensor;
    bool is_flat; /* known to be a vector or a scalar, and not in a shape such as [1, C, 1, 1] */
} qp_channels;

typedef struct qp_step {
    qp_node *node;
    uint32_t slot;       /* of the data that passes through */
    bool is_dropout;     /* its mask or its scaling, which the fold repeats */
    qp_channels operand; /* none for a fused batch norm, or an op that only moves values */
} qp_step;

typedef QP_VEC(qp_step) qp_steps;

typedef struct qp_factor {
    qp_channels value;
    bool divides;
} qp_factor;

/* A mean or variance of the batch, and the variable that averages it. */
typedef struct qp_statistic {
    qp_tensor batch;  /* none where a fused op computes it */
    qp_edges readers; /* of `batch`, that are to read the average once it is frozen */
    qp_node *variable;
    qp_node *update; /* the assignment to it, if there is one */
    bool is_flat;    /* the variable is a vector */
} qp_statistic;

typedef struct qp_fold {
    qp_str scope;           /* of its new nodes */
    struct qp_match *match; /* the layer that it folds into; NULL if it becomes a Mul and an Add */
    qp_steps steps;         /* from the layer, or from its input, to its result */
    int trailing_axes;      /* of the data, after the channel axis */

    /* The steps multiply by the product of the factors. If it normalizes by the batch, or is fused,
     * also by 1 / sqrt(variance + epsilon), which is not among them. */
    QP_VEC(qp_factor) factors;
    qp_node *fused;
    float epsilon;
    int64_t channels;
    bool keeps_shape; /* its result has the shape of the layer's, whatever the steps between do */

    bool by_batch;
    qp_statistic mean, variance;

    struct qp_quantizer *scaled; /* with no layer: the quantizer between the Mul and the Add */
} qp_fold;

static inline qp_node *qp_fold_result(const qp_fold *fold)
{
    return fold->steps.items[fold->steps.count - 1].node;
}

static inline qp_tensor qp_fold_input(const qp_fold *fold)
{
    return fold->steps.items[0].node->inputs[fold->steps.items[0].slot];
}

#endif
