/* Ops that the converter leaves in float, and that mean the same as ops that it does not. */
#ifndef QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_SUBSTITUTIONS_H
#define QP_TENSORFLOW_REWRITE_ANALYZE_CONVERTER_SUBSTITUTIONS_H

#include "lib/tensorflow/rewrite/plan/plan.h"

void qp_analyze_substitutions(qp_ctx *ctx, const qp_graph *graph, const qp_index *index,
                              qp_plan *plan);

#endif
