/* What the graph's Savers read from a checkpoint. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_RESTORES_H
#define QP_TENSORFLOW_PREPARE_FREEZE_RESTORES_H

#include "lib/tensorflow/graph/graph.h"

typedef struct qp_restores {
    qp_ctx *ctx;
    const qp_graph *graph;
    qp_map by_variable; /* the port of a restore op that each one is assigned */
    qp_map lists;       /* by restore op: its keys and slices */
    qp_map values;      /* by key */
} qp_restores;

/* Before pruning, which drops the Savers. */
qp_restores qp_restores_find(qp_ctx *ctx, const qp_graph *graph);

/* Each is false if the checkpoint lacks the value. */
bool qp_restore_tensor(qp_restores *restores, qp_tensor restored, qp_value *value);
bool qp_restore_variable(qp_restores *restores, const qp_node *variable, qp_value *value);

#endif
