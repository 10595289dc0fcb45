/* The changes to variables that running a model makes. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_UPDATES_H
#define QP_TENSORFLOW_PREPARE_FREEZE_UPDATES_H

#include "lib/tensorflow/graph/graph.h"

/* Freezing drops the assignments that the outputs wait for. This warns of them, and refuses a model
 * whose outputs depend on one, unless the graph `trains` and it only counts or averages. If
 * `states` is not NULL, the variables of a graph that does not train go there instead. The graph
 * must be pruned to what runs, and all functions that take variables must be inlined. */
void qp_check_updates(qp_ctx *ctx, qp_graph *graph, qp_tensors outputs, bool trains,
                      qp_nodes *states);

#endif
