/* The ops that can become part of the layer before them. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_LAYERS_CHANNEL_STEPS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_LAYERS_CHANNEL_STEPS_H

#include "lib/tensorflow/rewrite/analyze/flow/shape_queries.h"

/* Whether a node adds, subtracts, multiplies or divides its data by one number a channel, or by one
 * for all. `layout` gets the operand's. */
bool qp_channel_step(qp_flow *flow, qp_node *node, qp_step *step, qp_channel_layout *layout);

/* Whether it adds a bias for channels of this layout. */
bool qp_bias_step(qp_flow *flow, qp_node *node, qp_channel_layout channels, qp_step *step);

/* Whether it only rearranges a layer's result, and may leave the channels where they are. */
bool qp_moving_step(const qp_node *node, qp_channel_layout channels);

/* Of the result of a layer with weights; the size is 0 if it is unknown. */
qp_channel_layout qp_layer_channels(qp_flow *flow, const qp_node *layer);

qp_channels qp_channels_of(qp_flow *flow, qp_tensor tensor);

#endif
