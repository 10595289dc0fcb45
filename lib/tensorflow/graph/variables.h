/* A graph's variables: what initializes them, and how collections describe them. */
#ifndef QP_TENSORFLOW_GRAPH_VARIABLES_H
#define QP_TENSORFLOW_GRAPH_VARIABLES_H

#include "lib/tensorflow/graph/savers.h"

/* The variable that a tensor reads or refers to; NULL if there is none. */
qp_node *qp_variable_of(qp_tensor tensor);

/* Adds the node VARIABLE/leaf, which gives a variable's value. */
qp_node *qp_add_read(qp_ctx *ctx, qp_graph *graph, qp_node *variable, const char *leaf);

/* Whether a node assigns to the variable in its input 0, or to a part of it. Optimizers do not
 * count. */
bool qp_stores_in_variable(const qp_node *node);

/* By a variable's id, the assignment that gives it its first value, or NULL. */
qp_node **qp_initializers_find(qp_ctx *ctx, const qp_graph *graph, const qp_savers *savers);

typedef struct qp_variable_def {
    qp_node *node, *initializer, *snapshot;
    bool trainable;
    qp_str slice; /* of a partition: its encoded SaveSliceInfoDef */
} qp_variable_def;

/* Lists the variable in the collection of this name, which is added if there is none. */
void qp_collect_variable(qp_ctx *ctx, qp_graph *graph, const char *collection,
                         const qp_variable_def *def);

/* An attribute of quantd's own, on a TensorScatter op that stands for a scatter into a variable's
 * rows. Its indices lack the last axis, and its update may be a scalar. */
#define QP_INDEXES_ROWS "_indexes_rows"

#endif
