/* Fake quantizers whose ranges are variables: training sets them, and eval reads them. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_TRAINING_LEARNED_QUANTIZERS_H
#define QP_TENSORFLOW_REWRITE_EMIT_TRAINING_LEARNED_QUANTIZERS_H

#include "lib/tensorflow/rewrite/plan/plan.h"

void qp_emit_learned_quantizers(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

#endif
