/* Rounds a layer's weights and bias. */
#ifndef QP_QUANTIZE_WEIGHTS_H
#define QP_QUANTIZE_WEIGHTS_H

#include "lib/quantize/recipe.h"
#include "lib/quantize/rounding.h"

/* Symmetric, with the largest weight on the last code. Weights that were trained with a quantizer
 * keep its grid, where that fits. Trained ones may get 8 bits where 4 were asked for. */
qp_ir_weights *qp_round_weights(const qp_ir *ir, const qp_ir_value *weights, int bits,
                                bool per_channel);

/* The scales alone, with no codes yet. */
qp_ir_weights *qp_scale_weights(const qp_ir *ir, const qp_ir_value *weights, int bits,
                                bool per_channel);

/* Whether each channel's values already lie on a grid of 8 bits or fewer. */
bool qp_lies_on_grid(const qp_ir *ir, const qp_ir_value *weights);

/* Rounds the bias, which may be NULL, of a layer that has its operand's grid and its weights. Where
 * it would overflow, the layer gets a copy of the weights in which that channel's scale is raised.
 */
void qp_recipe_set_bias(qp_recipe *recipe, const qp_ir_op *layer, const float *bias);

#endif
