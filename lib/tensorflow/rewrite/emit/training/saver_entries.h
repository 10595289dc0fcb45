/* The Saver editor, for every mode. */
#ifndef QP_TENSORFLOW_REWRITE_EMIT_TRAINING_SAVER_ENTRIES_H
#define QP_TENSORFLOW_REWRITE_EMIT_TRAINING_SAVER_ENTRIES_H

#include "lib/tensorflow/graph/savers.h"
#include "lib/tensorflow/rewrite/plan/plan.h"

/* Fails on a Saver that cannot restore, and warns of one that is out of reach in a function. */
void qp_savers_check(qp_ctx *ctx, const qp_graph *graph, const qp_savers *savers);

/* Has each of the checked Savers write and restore the plan's variables, under their nodes' names.
 * Of a sharded Saver, the first shard writes them. */
void qp_emit_saver_entries(qp_ctx *ctx, qp_graph *graph, qp_plan *plan, const qp_savers *savers);

#endif
