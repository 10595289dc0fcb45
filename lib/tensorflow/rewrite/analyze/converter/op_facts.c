#include "lib/tensorflow/rewrite/analyze/converter/op_facts.h"

const qp_converter_op qp_converter_ops[QP_OP_COUNT] = {
    [QP_OP_CONV2D] = { .traits = QP_FUSES_BIAS | QP_PER_CHANNEL },
    [QP_OP_CONV3D] = { .traits = QP_FUSES_BIAS | QP_STAYS_FLOAT },
    [QP_OP_DEPTHWISE] = { .traits = QP_FUSES_BIAS | QP_PER_CHANNEL },
    [QP_OP_CONV2D_TRANSPOSE] = { .traits =
                                     QP_FUSES_BIAS | QP_RELU_NEEDS_BIAS | QP_ROUNDS_CONSTANT },
    [QP_OP_MATMUL] = { .traits = QP_FUSES_BIAS },
    [QP_OP_EINSUM] = { .traits = QP_FUSES_NOTHING },
    [QP_OP_SQUARED_DIFFERENCE] = { .most_broadcast_axes = 4 },
    [QP_OP_MAX_POOL] = { .traits = QP_SWAPS_QUANTIZER },
    [QP_OP_SQUEEZE] = { .traits = QP_FUSES_ACROSS },
    [QP_OP_STRIDED_SLICE] = { .most_axes = 5 },
    [QP_OP_BROADCAST_TO] = { .traits = QP_NEVER_RESCALES | QP_BECOMES_PRODUCT },
    [QP_OP_REVERSE] = { .traits = QP_NEVER_RESCALES },
    [QP_OP_IS_FINITE] = { .traits = QP_STAYS_FLOAT },
};

bool qp_takes_fused(const qp_node *layer, const qp_weights *weights)
{
    if (qp_has_converter_trait(layer, QP_FUSES_NOTHING) ||
        (weights->slot != 1 && !qp_has_trait(layer, QP_CONVOLVES)))
        return false;
    /* To the converter, a batch of matrices times one matrix is a plain product. */
    return qp_has_converter_trait(layer, QP_FUSES_BIAS) || weights->shape.rank == 2;
}
