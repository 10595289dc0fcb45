/* The values that TensorFlow's quantizers round to. */
#ifndef QP_TENSORFLOW_IMPORT_OPS_QUANTIZERS_H
#define QP_TENSORFLOW_IMPORT_OPS_QUANTIZERS_H

#include "lib/base/interval.h"
#include "lib/tensorflow/graph/node.h"

/* The whole multiples of `step` within `codes`. A range of no width has only the code 0. */
typedef struct qp_levels {
    float step;
    qp_interval codes;
    float scale; /* if it is set, a code is x * scale, rounded by the node's round_mode */
} qp_levels;

/* TensorFlow shifts a FakeQuant's range so that zero is one of its levels. */
qp_levels qp_fake_quant_levels(const qp_node *node, int bits, qp_interval range);

/* The range in a FakeQuant's attributes. */
qp_interval qp_fake_quant_fixed_range(const qp_node *node);

/* Fails if a quantizer's range is NaN or infinite. */
void qp_check_quantizer_range(qp_ctx *ctx, const qp_node *node, qp_interval range);

#endif
