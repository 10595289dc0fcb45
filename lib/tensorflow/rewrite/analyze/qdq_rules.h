/* Plans qdq-training: one quantizer for each tensor that a forward layer reads. What the tensor is
 * computed by decides its sign and its range, as in tf.train.do_quantize_training_on_graphdef. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_QDQ_RULES_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_QDQ_RULES_H

#include "lib/tensorflow/rewrite/plan/plan.h"

void qp_analyze_qdq(qp_ctx *ctx, const qp_graph *graph, const qp_index *index, qp_plan *plan);

#endif
