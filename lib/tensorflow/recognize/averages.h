/* Recognizes a batch's mean and variance, and follows them to the variables that keep their moving
 * averages. As arithmetic, the variance is
 *
 *     mean((x - mean(x))^2)    or    mean(x^2) - mean(x)^2 */
#ifndef QP_TENSORFLOW_RECOGNIZE_AVERAGES_H
#define QP_TENSORFLOW_RECOGNIZE_AVERAGES_H

#include "lib/tensorflow/graph/index.h"
#include "lib/tensorflow/recognize/kinds.h"

/* The mean of squares that a batch's variance is computed from, or NULL. */
qp_node *qp_squares_behind(const qp_kinds *kinds, qp_tensor variance);

typedef struct qp_average {
    qp_node *variable;  /* NULL if there is none */
    qp_node *update;    /* the assignment to it */
    qp_node *statistic; /* the batch's own value, in the variable's shape */
} qp_average;

/* Finds the variable that averages what is computed from `start`, short of the node `stop`. */
qp_average qp_find_average(const qp_kinds *kinds, qp_tensor start, const qp_node *stop);

/* If the node is the mean of squares in a variance over the batch, the plain mean beside it. */
qp_node *qp_mean_beside(qp_ctx *ctx, const qp_index *index, qp_node *node);

/* Whether the node is a variance in the first form, over any axes. It needs no index, so it also
 * works in a function's body. */
bool qp_is_variance(const qp_node *node);

/* Whether it is mean(x - mean(x)) over the batch, whose square newer releases of tf.nn.moments
 * subtract from the variance to cancel its rounding error. */
bool qp_corrects_variance(qp_ctx *ctx, const qp_node *node);

#endif
