/* Rounds a layer's weights and bias. */
#ifndef QP_QUANTIZE_WEIGHTS_H
#define QP_QUANTIZE_WEIGHTS_H

#include "lib/ir/ir.h"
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

/* The constant operands of a quantized layer. */
typedef struct qp_layer_constants {
    qp_ir_value *weights, *bias;
} qp_layer_constants;

/* Rounds the bias, which may be NULL, of a layer with the operand `x`. Where it would overflow,
 * that channel's scale is raised, in a copy of the weights. */
qp_layer_constants qp_quantize_bias(qp_ir *ir, const qp_ir_value *x, qp_ir_value *weights,
                                    const float *bias);

/* Adds a value that holds `rounded`, with the name and the shape of `floats`. */
qp_ir_value *qp_weights_value(qp_ir *ir, const qp_ir_value *floats, const qp_ir_weights *rounded);

#endif
