/* The quantizers of qdq-training: QuantizeAndDequantizeV2, with a fixed or an averaged range. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_TRAINING_QDQ_QUANTIZERS_H
#define QP_TENSORFLOW_REWRITE_EMIT_TRAINING_QDQ_QUANTIZERS_H

#include "lib/tensorflow/rewrite/plan/plan.h"

void qp_emit_qdq(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

#endif
