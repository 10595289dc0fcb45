/* Recognizes the ops that a model runs only in training mode. */
#ifndef QP_TENSORFLOW_RECOGNIZE_TRAINING_MODE_H
#define QP_TENSORFLOW_RECOGNIZE_TRAINING_MODE_H

#include "lib/tensorflow/graph/graph.h"

/* Whether a node is dropout's noise, or the part of a batch norm that looks at the batch. */
bool qp_is_training_op(const qp_node *node);

#endif
