/* Constant folding for a frozen graph. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_FOLD_CONSTANTS_H
#define QP_TENSORFLOW_PREPARE_FREEZE_FOLD_CONSTANTS_H

#include "lib/tensorflow/graph/graph.h"

typedef enum qp_folding {
    QP_FOLD_ALL,
    QP_FOLD_COMPACTLY, /* leaves int8 weights as they are, and copies no shared ones */
} qp_folding;

/* Computes what depends on constants alone, so that weights and biases become plain Const nodes;
 * then drops all that `keep` does not need. Quantizers stay as they are. */
void qp_prepare_fold_constants(qp_ctx *ctx, qp_graph *graph, qp_tensors keep, qp_folding folding);

#endif
