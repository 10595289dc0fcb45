/* The changes to variables that running a model makes. */
#ifndef QP_PREPARE_FREEZE_UPDATES_H
#define QP_PREPARE_FREEZE_UPDATES_H

#include "lib/graph/graph.h"

/* Freezing drops the assignments that running the outputs makes. The check, after
 * pruning, warns of them, and refuses a model that needs one to remember its inputs. */
typedef struct qp_update {
    const qp_node *assignment;
    const qp_node *state; /* its variable, if the new value depends on an input */
} qp_update;

typedef QP_VEC(qp_update) qp_updates;

qp_updates qp_find_updates(qp_ctx *ctx, const qp_graph *graph, qp_tensors outputs);
void qp_check_updates(qp_ctx *ctx, qp_updates updates);

#endif
