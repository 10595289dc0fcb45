/* The quantizers of qdq-training: QuantizeAndDequantizeV2, with a fixed or an averaged range. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_TRAINING_QDQ_QUANTIZERS_H
#define QP_TENSORFLOW_REWRITE_EMIT_TRAINING_QDQ_QUANTIZERS_H

#include "lib/tensorflow/rewrite/emit/quantizers.h"

qp_quantizer_builder qp_build_qdq;

#endif
