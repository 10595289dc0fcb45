/* Makes the variables that a rewrite added a part of their graph.
 *
 * They join the `variables` collection, the graph's init ops and every Saver. `quantd/init`
 * initializes them alone. In a graph with a Saver, `quantd/restore_float` also restores all the
 * other variables, from the file that is fed to that Saver. A later rewrite extends both. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_TRAINING_REGISTER_VARIABLES_H
#define QP_TENSORFLOW_REWRITE_EMIT_TRAINING_REGISTER_VARIABLES_H

#include "lib/tensorflow/graph/savers.h"
#include "lib/tensorflow/rewrite/plan/plan.h"

/* The graph must be swept. If the plan has no variables, nothing changes. */
void qp_emit_variables(qp_ctx *ctx, qp_graph *graph, qp_plan *plan, const qp_savers *savers);

#endif
