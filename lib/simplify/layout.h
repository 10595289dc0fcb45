/* Moves transposes past the ops that work in any order, by the views that ONNX is read with, and
 * reshapes past elementwise ops. The transposes around the NCHW layers of a TensorFlow graph or a
 * .tflite file then meet and cancel, or fold into a dense layer's weights, and a bias or a ReLU
 * comes to stand right after its layer. An op stays if moving it would take a further transpose. */
#ifndef QP_SIMPLIFY_LAYOUT_H
#define QP_SIMPLIFY_LAYOUT_H

#include "lib/ir/rewrite.h"

qp_ir_rule qp_sink_layout;

/* A constant operand of an elementwise op whose result has this shape, as one value for each of
 * `channels` consecutive elements of the result. NULL if it does not repeat in that way. */
qp_ir_value *qp_constant_by_channel(qp_ir *ir, qp_ir_value *constant, const qp_shape *shape,
                                    size_t channels);

#endif
