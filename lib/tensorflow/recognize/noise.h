/* Recognizes where noise is applied to a tensor x: added, multiplied, or selecting. Dropout is the
 * case
 *
 *     x / keep * mask    or    x * scale * mask    or    select(mask, x / keep, 0)
 *
 * with the operands in either order. Noise exists only to train, so it gets no quantizer, which the
 * eval graph would lack. */
#ifndef QP_TENSORFLOW_RECOGNIZE_NOISE_H
#define QP_TENSORFLOW_RECOGNIZE_NOISE_H

#include "lib/tensorflow/recognize/kinds.h"

typedef struct qp_noise {
    qp_tensor input; /* x; no node if there is no noise here */
    qp_edge applied; /* where the noise meets x, or its scaling */
    qp_edge scaled;  /* where x is scaled; no reader if it is not */
    bool is_dropout; /* so x itself is what inference computes */
} qp_noise;

qp_noise qp_noise_match(const qp_kinds *kinds, const qp_node *node);

/* Whether the node is the scaling before some noise. */
bool qp_scales_for_noise(const qp_kinds *kinds, const qp_node *node);

/* If the node compares noise with a rate that is fed, that placeholder. */
qp_node *qp_dropout_rate(qp_ctx *ctx, const qp_node *node);

#endif
