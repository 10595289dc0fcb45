/* What a layer's weights are: where they come from, and which axes are its output channels. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_LAYERS_WEIGHTS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_LAYERS_WEIGHTS_H

#include "lib/tensorflow/rewrite/analyze/flow/flow.h"

/* The slot of the operand that is not data: the second if neither is, and -1 if both are. */
int qp_weights_slot(const qp_flow *flow, const qp_node *layer);

qp_weights qp_weights_describe(qp_flow *flow, const qp_node *layer, int slot);

/* The variable or constant that a parameter is mostly made of, or NULL. */
const qp_node *qp_storage_behind(const qp_flow *flow, qp_tensor parameter);

/* The quantizer that a parameter comes through, with only reshapes, slices and the like after it;
 * or NULL. */
const qp_node *qp_quantizer_behind(const qp_flow *flow, qp_tensor parameter);

/* How many axes of a layer's or a fused batch norm's result follow the channels. */
int qp_axes_after_channels(const qp_node *node, int weights_slot);

#endif
