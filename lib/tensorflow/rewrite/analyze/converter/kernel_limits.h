/* What the stock TensorFlow Lite converter does with single ops, and the uses of an op that its
 * int8 kernel does not serve. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_KERNEL_LIMITS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_KERNEL_LIMITS_H

#include "lib/tensorflow/rewrite/analyze/flow/flow.h"
#include "lib/tensorflow/rewrite/plan/plan.h"

typedef struct qp_kernel_limit {
    const char *reason, *detail; /* as in a skip */
} qp_kernel_limit;

typedef qp_shape qp_shape_source(qp_flow *flow, qp_tensor tensor);

/* The limit that keeps this node in float although its op has an int8 kernel; NULL if none does. */
const qp_kernel_limit *qp_find_kernel_limit(qp_flow *flow, qp_node *node,
                                            qp_shape_source *shape_of);

typedef enum qp_converter_trait {
    QP_PER_CHANNEL = 1 << 0,     /* takes a weight quantizer with a range for each channel */
    QP_FUSES_BIAS = 1 << 1,      /* takes in a bias and a Relu, whatever the rank of its weights */
    QP_FUSES_NOTHING = 1 << 2,   /* takes in neither, even with a matrix for weights */
    QP_RELU_NEEDS_BIAS = 1 << 3, /* takes in a Relu only together with a bias */
    QP_ROUNDS_CONSTANT = 1 << 4, /* gives constant weights of any rank a range for each channel */
    QP_STAYS_FLOAT = 1 << 5,     /* even between quantizers */
    QP_NEVER_RESCALES = 1 << 6,  /* gives wrong values if its result's range is not its operand's */
    QP_SWAPS_QUANTIZER = 1 << 7, /* a quantizer after it is moved before it */
    QP_FUSES_ACROSS = 1 << 8,    /* a bias behind it is taken in even if the batch size is open */
    QP_BECOMES_PRODUCT = 1 << 9, /* with a Fill of its shape, if that has at most four axes */
} qp_converter_trait;

typedef struct qp_converter_op {
    uint16_t traits;
    uint8_t most_axes;           /* that its int8 kernel takes; 0 for any number */
    uint8_t most_broadcast_axes; /* likewise, for operands of different shapes */
} qp_converter_op;

extern const qp_converter_op qp_converter_ops[QP_OP_COUNT];

static inline bool qp_has_converter_trait(const qp_node *node, qp_converter_trait trait)
{
    return (qp_converter_ops[node->op].traits & trait) != 0;
}

/* Whether the converter makes a bias and a Relu part of this layer. */
bool qp_takes_fused(const qp_node *layer, const qp_weights *weights);

#endif
