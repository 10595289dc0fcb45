/* A batch's mean and variance, and the variables that keep their averages. */
#ifndef QP_ANALYZE_MOMENTS_H
#define QP_ANALYZE_MOMENTS_H

#include "lib/analyze/flow/flow.h"

/* If the node is the mean of squares in a variance over the batch, the plain mean beside it. */
qp_node *qp_mean_beside(const qp_flow *flow, qp_node *node);

/* The mean of squares that a batch's variance is computed from, or NULL. */
qp_node *qp_squares_behind(const qp_flow *flow, qp_tensor variance);

/* Finds the variable that averages what is computed from `start`, short of the node `stop`. */
bool qp_find_average(const qp_flow *flow, qp_tensor start, const qp_node *stop,
                     qp_statistic *statistic);

#endif
