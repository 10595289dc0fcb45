/* Gives ops the spelling that has int8 kernels. Each keeps its name. */
#ifndef QP_EMIT_SUBSTITUTE_H
#define QP_EMIT_SUBSTITUTE_H

#include "lib/plan/plan.h"

void qp_emit_substitutions(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

#endif
