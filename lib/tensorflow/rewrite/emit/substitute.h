/* Carries out the plan's substitutions. Each node keeps its name and its value. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_SUBSTITUTE_H
#define QP_TENSORFLOW_REWRITE_EMIT_SUBSTITUTE_H

#include "lib/tensorflow/rewrite/plan/plan.h"

void qp_emit_substitutions(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

#endif
