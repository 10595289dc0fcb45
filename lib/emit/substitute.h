/* Carries out the plan's substitutions. Each node keeps its name and its value. */
#ifndef QP_EMIT_SUBSTITUTE_H
#define QP_EMIT_SUBSTITUTE_H

#include "lib/plan/plan.h"

void qp_emit_substitutions(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

#endif
