/* Recognises dropout and other noise, by ops and edges. It exists only to train, so it gets no
 * quantizer: the eval graph would have no such variable. */
#ifndef QP_ANALYZE_DROPOUT_H
#define QP_ANALYZE_DROPOUT_H

#include "lib/analyze/flow/flow.h"

/* If the node draws the random numbers of a dropout whose rate is fed, that placeholder. */
qp_node *qp_dropout_rate(const qp_flow *flow, const qp_node *node);

/* If the node applies noise to data, the data as it was before the noise and its scaling. */
qp_tensor qp_dropout_input(const qp_flow *flow, const qp_node *node);

/* Whether the node is the scaling before a dropout's mask. */
bool qp_scales_for_dropout(const qp_flow *flow, const qp_node *node);

#endif
