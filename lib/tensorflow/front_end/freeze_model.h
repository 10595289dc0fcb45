/* The start of every frozen mode. */
#ifndef QP_TENSORFLOW_FRONT_END_FREEZE_MODEL_H
#define QP_TENSORFLOW_FRONT_END_FREEZE_MODEL_H

#include "lib/tensorflow/front_end/first_norm.h"
#include "lib/tensorflow/import/import.h"
#include "lib/tensorflow/rewrite/plan/plan.h"

/* Finds the plan's inputs and outputs, and leaves the function between them.
 * Returns what qp_prepare_freeze does. `first_norm` may be NULL, and so may `states`, to refuse
 * variables that keep state. */
bool qp_freeze_model(qp_ctx *ctx, qp_graph *graph, qp_plan *plan, qp_ir_norm *first_norm,
                     qp_import_variables *states);

/* Computes what depends on constants alone, and drops what the outputs do not need. */
void qp_fold_model_constants(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

/* Drops what the outputs do not need. An input that is dropped leaves the plan too. */
void qp_drop_unread_nodes(qp_ctx *ctx, qp_graph *graph, qp_plan *plan);

#endif
