/* Convolutions and matrix products.
 *
 * A layer's weights are [height, width, inputs, outputs], or [inputs, outputs] for a dense one. So
 * each is a matrix with a column for each output channel, and a pixel of the result is a patch of
 * the operand times that matrix. In a grouped or depthwise convolution, `inputs` counts one group.
 */
#ifndef QP_IR_FAMILIES_LAYERS_H
#define QP_IR_FAMILIES_LAYERS_H

#include "lib/ir/bands.h"

qp_ir_shape_rule qp_ir_conv_shape, qp_ir_transposed_conv_shape, qp_ir_dense_shape,
    qp_ir_matmul_shape;
qp_ir_preparer qp_ir_conv_prepare, qp_ir_depthwise_prepare, qp_ir_transposed_conv_prepare,
    qp_ir_matmul_prepare;
qp_ir_kernel qp_ir_conv_run, qp_ir_depthwise_run, qp_ir_transposed_conv_run, qp_ir_matmul_run;

/* The sizes of a layer. A tap is one position in its window. */
typedef struct qp_ir_layer {
    size_t pixels; /* of the result */
    size_t groups, taps;
    size_t inputs, outputs; /* the channels of one group */
    size_t depth;           /* the rows of the weights: taps * inputs */
} qp_ir_layer;

qp_ir_layer qp_ir_layer_of(const qp_ir_op *op);

/* Whether two layers with the same weights can share their packed form. */
bool qp_ir_packs_alike(const qp_ir_op *a, const qp_ir_op *b);

/* Packs the codes of a convolution or a dense layer for its bands, which have dots. */
void qp_ir_pack_codes(const qp_ir *ir, const qp_ir_op *op, const qp_ir_bands *bands,
                      qp_ir_prepared *prepared);

/* Copies what a pixel of the result is computed from: `count` channels from `first`, for each tap.
 * A tap outside the image gives zeros. */
void qp_ir_patch(const qp_ir_op *op, const float *image, size_t pixel, size_t first, size_t count,
                 float *patch);

#endif
