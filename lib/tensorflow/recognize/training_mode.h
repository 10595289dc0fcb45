/* Recognizes the ops that a model runs only in training mode, and a graph that trains. */
#ifndef QP_TENSORFLOW_RECOGNIZE_TRAINING_MODE_H
#define QP_TENSORFLOW_RECOGNIZE_TRAINING_MODE_H

#include "lib/tensorflow/graph/graph.h"

/* Whether a node is dropout's noise, or the part of a batch norm that looks at the batch. */
bool qp_is_training_op(const qp_node *node);

/* Whether a node computes a gradient or applies one. */
bool qp_is_gradient_step(const qp_node *node);

/* Whether gradients are taken of the layers that are `needed`, by id. Ask before pruning. */
bool qp_graph_trains(qp_ctx *ctx, const qp_graph *graph, const bool *needed);

/* Fails if the graph has an optimizer or gradients: quantizers added now would be left out of
 * those. A SavedModel's library holds every function that was ever traced, so pass `called_only`
 * for one. */
void qp_refuse_training_ops(qp_ctx *ctx, const qp_graph *graph, bool called_only);

#endif
