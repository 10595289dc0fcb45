/* Tells data from parameters: each tensor has a kind, by what its values depend on. */
#ifndef QP_TENSORFLOW_RECOGNIZE_KINDS_H
#define QP_TENSORFLOW_RECOGNIZE_KINDS_H

#include "lib/tensorflow/graph/index.h"

/* A result is of the last kind that any of its inputs has. */
typedef enum qp_kind {
    QP_PARAMETER, /* constants, variables and shapes */
    QP_SETTING,   /* a dropout rate that the caller feeds */
    QP_NOISE,
    QP_STATISTIC, /* of a whole batch: its moments, or a range being learned */
    QP_DATA,
} qp_kind;

typedef struct qp_node_kind {
    uint8_t kind; /* of its first result */
    bool is_input;
    bool is_moment; /* a mean, or a mean of squares, over the batch */
} qp_node_kind;

typedef struct qp_kinds {
    qp_ctx *ctx;
    const qp_index *index;
    qp_node_kind *of; /* by id */
} qp_kinds;

/* Placeholders, iterators and queues are inputs, beside the nodes that are given. */
qp_kinds qp_kinds_find(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                       qp_tensors inputs);
void qp_kinds_release(qp_kinds *kinds);

/* The input that a result of an IdentityN stands for, unless that result is fed; else the tensor.
 */
qp_tensor qp_unbundle(const qp_kinds *kinds, qp_tensor tensor);

static inline qp_kind qp_tensor_kind(const qp_kinds *kinds, qp_tensor tensor)
{
    if (tensor.node->op == QP_OP_IDENTITY_N)
        tensor = qp_unbundle(kinds, tensor);
    qp_kind kind = kinds->of[tensor.node->id].kind;
    bool is_statistic = tensor.port > 0 && qp_role_of(tensor.node) == QP_ROLE_BATCH_NORM;
    return kind == QP_DATA && is_statistic ? QP_STATISTIC : kind;
}

/* Whether the values of an input have a bearing on the values of the result. */
bool qp_input_bears(const qp_node *node, uint32_t slot);

#endif
