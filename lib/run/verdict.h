/* Judges the finished plan as a whole, in every mode. */
#ifndef QP_RUN_VERDICT_H
#define QP_RUN_VERDICT_H

#include "lib/tensorflow/rewrite/plan/plan.h"

/* Warns of a result that is unlikely to be what the caller wants, gives each skip its remedy, and
 * under `strict` refuses a model that keeps a float op. */
void qp_judge_result(qp_ctx *ctx, const qp_graph *graph, qp_plan *plan);

#endif
