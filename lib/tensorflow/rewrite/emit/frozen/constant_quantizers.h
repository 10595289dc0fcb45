/* The quantizers of the modes that make every range a constant. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_FROZEN_CONSTANT_QUANTIZERS_H
#define QP_TENSORFLOW_REWRITE_EMIT_FROZEN_CONSTANT_QUANTIZERS_H

#include "lib/tensorflow/rewrite/emit/quantizers.h"

/* mode=convert: fake quantizers with constant ranges, and rounded weights. The graph's frames must
 * be up to date. */
qp_quantizer_builder qp_build_constant_quantizer;

/* mode=weights: turns each quantizer's Const into Mul(Cast(integers), steps), under its name. */
qp_quantizer_builder qp_build_stored_weights;

#endif
