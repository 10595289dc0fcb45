/* Takes dropout out of a graph that was exported in training mode. */
#ifndef QP_TENSORFLOW_PREPARE_FREEZE_REMOVE_DROPOUT_H
#define QP_TENSORFLOW_PREPARE_FREEZE_REMOVE_DROPOUT_H

#include "lib/tensorflow/graph/graph.h"

/* Whatever its rate, the last node of each becomes an Identity of its input. */
void qp_remove_dropout(qp_ctx *ctx, qp_graph *graph);

#endif
