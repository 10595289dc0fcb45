/* The signature of a frozen model. */
#ifndef QP_RUN_SIGNATURE_H
#define QP_RUN_SIGNATURE_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* Makes the graph's signature that of the plan's inputs and outputs. One that the model's own
 * signature has keeps its keys; any other is bound under its name. */
void qp_bind_terminals(qp_ctx *ctx, qp_graph *graph, const qp_plan *plan);

#endif
