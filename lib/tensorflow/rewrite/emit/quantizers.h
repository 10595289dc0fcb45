/* Puts the plan's quantizers and barriers into the graph. Every mode does it here, and says only
 * what one quantizer is made of. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_QUANTIZERS_H
#define QP_TENSORFLOW_REWRITE_EMIT_QUANTIZERS_H

#include "lib/tensorflow/rewrite/emit/builder.h"

/* Builds one quantizer on `input`, in the builder's scope, sets its `name`, and returns what its
 * readers are to read; that may be `input`. */
typedef qp_tensor qp_quantizer_builder(qp_builder *b, qp_quantizer *quantizer, qp_tensor input);

/* Under rules=full, the name of each output then gives the quantized value. */
void qp_emit_quantizers(qp_ctx *ctx, qp_graph *graph, qp_plan *plan, qp_quantizer_builder *build,
                        void *state);

/* A fake quantizer with the quantizer's bits and the range in `low` and `high`: scalars, or vectors
 * if it is per channel. Reshapes the weights for it where the op demands that. `active`, if its
 * node is not NULL, is a scalar truth value: while it is false the input passes as it is. */
qp_tensor qp_build_fake_quant(qp_builder *b, qp_quantizer *quantizer, qp_tensor input,
                              qp_tensor low, qp_tensor high, qp_tensor active);

/* One with the quantizer's own `low` and `high`, which it holds as attributes. */
qp_tensor qp_build_fixed_quant(qp_builder *b, qp_quantizer *quantizer, qp_tensor input,
                               qp_tensor active);

#endif
