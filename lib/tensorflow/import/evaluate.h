/* Computes one TensorFlow node on constant inputs, with the IR's kernels. */
#ifndef QP_TENSORFLOW_IMPORT_EVALUATE_H
#define QP_TENSORFLOW_IMPORT_EVALUATE_H

#include "lib/tensorflow/graph/attr.h"

/* A result is too large if it has this many more elements than all the inputs together. */
enum { QP_FREE_ELEMENTS = 1 << 16 };

typedef struct qp_evaluator qp_evaluator;
typedef QP_VEC(qp_value) qp_values;

qp_evaluator *qp_evaluator_new(qp_ctx *ctx);

/* Whether the IR can express the node's op. That includes layers and quantizers. */
bool qp_evaluator_knows(const qp_evaluator *evaluator, const qp_node *node);

/* Gives all the node's results, which last until the next call; none if the inputs do not fit the
 * op, if one has a float type other than float32 and is not being cast to it, or if a result would
 * be too large. A result's data is its own allocation, unless it is the very data of an input. */
qp_values qp_evaluator_run(qp_evaluator *evaluator, const qp_node *node, qp_values inputs);

#endif
