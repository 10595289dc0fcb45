/* Makes the ops around a layer part of it. */
#ifndef QP_SIMPLIFY_LAYERS_H
#define QP_SIMPLIFY_LAYERS_H

#include "lib/ir/rewrite.h"

/* batch_to_space(conv(space_to_batch(x))) is a dilated convolution. */
qp_ir_rule qp_restore_dilation;

/* layer(x, w, b) * s + t is layer(x, w * s, b * s + t), which covers biases and batch norms. A
 * layer also takes in the zero padding of its operand. */
qp_ir_rule qp_fold_into_layer;

/* layer(x * s, w) is layer(x, w * s), for a number s. */
qp_ir_rule qp_absorb_factor;

/* x * s, with one s for each channel, is a depthwise convolution of one tap. That keeps each factor
 * exact and takes a 32-bit bias, where a quantized product would round all factors to one grid. */
qp_ir_rule qp_scale_channels_by_layer;

#endif
